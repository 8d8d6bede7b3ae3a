#include "c/handles.hpp"

namespace kpconv::c {
namespace {

kpconv_device device_of(Storage& storage, const DeviceInfo& device) {
  return {storage.text(device.id),
          storage.text(device.name),
          storage.text(device.problem),
          storage.text(device.advice),
          device.gpu,
          device.usable};
}

kpconv_devices devices_of(Storage& storage, const std::vector<DeviceInfo>& devices) {
  return storage.list<kpconv_devices>(devices,
                                      [&](const DeviceInfo& device) { return device_of(storage, device); });
}

/// Calls `use` with a value of this type.
template <class Use>
auto with_type(kpconv_type type, const Use& use) {
  check_enum(type, KPCONV_INT64, "element type");
  if (type == KPCONV_FLOAT32) return use(float{});
  if (type == KPCONV_FLOAT64) return use(double{});
  return type == KPCONV_INT32 ? use(int32_t{}) : use(int64_t{});
}

}  // namespace

Session::Session(const kpconv_context_options& options) : options_(options), context_(context_options()) {}

ContextOptions Session::context_options() {
  ContextOptions options{
      .threads = options_.threads,
      .precision = enum_of(options_.precision, Precision::half, "precision"),
      .on_warning = [this](const std::string& message) { notify(options_.on_warning, message.c_str()); },
      .on_progress = [this](int64_t done,
                            int64_t total) { return notify(options_.on_progress, done, total); }};
  if (options_.device != nullptr) options.device = options_.device;
  if (options_.cuda_stream != nullptr) options.cuda_stream = *options_.cuda_stream;
  // An array may outlive the session, so these copy what they need.
  if (const auto allocate = options_.cuda_allocate)
    options.cuda_allocator.allocate = [allocate, user = options_.user](size_t bytes) {
      return allocate(user, bytes);
    };
  if (const auto release = options_.cuda_release)
    options.cuda_allocator.release = [release, user = options_.user](void* block) { release(user, block); };
  options.defer_table_checks = options_.defer_table_checks != 0;
  return options;
}

bool Session::should_stop() {
  stopped_ = stopped_ || (options_.should_stop != nullptr && options_.should_stop(options_.user) != 0);
  return stopped_;
}

InUse::InUse(const kpconv_context* context) : InUse(required(context, "the context").session) {}

InUse::InUse(std::shared_ptr<Session> shared)
    : session(std::move(shared)),
      polling([this] { return session->should_stop(); }, session->poll_seconds),
      threads(session->options_.openmp_parallel) {
  check_argument(!session->busy_.exchange(true), "the context",
                 session->since_made_.forked()
                     ? "is in use by another call, or was when this process was forked; make it again here, "
                       "with its index, reader or writer"
                     : "is in use by another call; give each thread or callback its own");
  session->stopped_ = false;
}

InUse::~InUse() { session->busy_ = false; }

}  // namespace kpconv::c

using namespace kpconv;
using namespace kpconv::c;

kpconv_status kpconv_list_devices(const kpconv_devices** result) {
  return give_result(result, [](Storage& storage) { return devices_of(storage, devices()); });
}

kpconv_status kpconv_context_create(const kpconv_context_options* options, kpconv_context** context) {
  return give_handle(context, [&] { return std::make_shared<Session>(read_options(options)); });
}

void kpconv_context_destroy(kpconv_context* context) { delete context; }

kpconv_status kpconv_context_set_poll_interval(kpconv_context* context, double seconds) {
  return guarded([&] {
    check_argument(seconds >= 0, "the poll interval", "must be 0 or more");
    InUse(context).session->poll_seconds = seconds;
  });
}

kpconv_status kpconv_context_describe(kpconv_context* context, const kpconv_context_info** result) {
  return give_result(result, [&](Storage& storage) {
    const InUse call(context);
    return kpconv_context_info{device_of(storage, call->device()), storage.text(call->device_reason()),
                               devices_of(storage, call->labelling_devices()), call->threads()};
  });
}

kpconv_status kpconv_synchronize(kpconv_context* context) {
  return guarded([&] { InUse(context)->synchronize(); });
}

kpconv_status kpconv_allocate(kpconv_context* context, int64_t rows, int64_t cols, kpconv_type type,
                              const kpconv_matrix** result) {
  return give_result(result, [&](Storage& storage) {
    return with_type(type,
                     [&]<class T>(T) { return storage.matrix(InUse(context)->allocate<T>(rows, cols)); });
  });
}

kpconv_status kpconv_copy(kpconv_context* context, const kpconv_matrix* from, const kpconv_matrix* to) {
  return guarded([&] {
    with_type(required(from, "the source").type, [&]<class T>(T) {
      InUse(context)->copy(view<T>(from, "the source"), view<T>(to, "the destination"));
    });
  });
}

kpconv_status kpconv_selftest(kpconv_context* context, const kpconv_checks** result) {
  return give_result(result, [&](Storage& storage) {
    const InUse call(context);
    const std::vector<SelfTestResult> checks = selftest(call);
    return storage.list<kpconv_checks>(checks, [&](const SelfTestResult& check) {
      return kpconv_check{storage.text(check.name), storage.text(check.detail), check.passed};
    });
  });
}
