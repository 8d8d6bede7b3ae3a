/// Making a context: from a device's name to an open back end.

#include <kpconv/context.hpp>

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/context_state.hpp"
#include "core/fail.hpp"
#include "ops/selftest/selftest.hpp"

namespace kpconv {
namespace {

using detail::ContextState;

Context open(const Provider& provider, const std::vector<DeviceInfo>& found, int index,
             const ContextOptions& options) {
  auto state = std::make_unique<ContextState>(options);
  state->device = found[index];
  state->opened_backend = provider.open(index, options, state->threads);
  if (options.precision == Precision::half && !state->backend().has_typed_kernels(ElementType::float16)) {
    state->warn(
        fmt::format("{} has no kernels for the precision 'half', so it runs 'fast'; those need CUDA and "
                    "compute capability 8.0",
                    state->device.id));
  }
  return detail::Access::make<Context>(std::move(state));
}

std::string problem_and_advice(const DeviceInfo& device) {
  return device.advice.empty() ? device.problem : device.problem + "; " + device.advice;
}

/// The first usable GPU, else the first usable device, else the first entry, which says what is wrong.
int default_index(const std::vector<DeviceInfo>& found) {
  const auto best = std::ranges::max_element(found, {}, [](const DeviceInfo& device) {
    return device.usable ? 1 + static_cast<int>(device.gpu) : 0;
  });
  return static_cast<int>(best - found.begin());
}

Context open_named(const std::string& name, const ContextOptions& options) {
  const size_t colon = name.find(':');
  const std::string kind = name.substr(0, colon);
  std::optional<int> number;
  bool well_formed = kind == "cpu" || kind == "cuda" || kind == "opencl";
  if (colon != std::string::npos) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + colon + 1, end, number.emplace());
    well_formed &= kind != "cpu" && parsed.ec == std::errc() && parsed.ptr == end && *number >= 0;
  }
  require(well_formed,
          "'{}' is not a device: use auto, all, cpu, cuda, cuda:N, opencl or opencl:N, or a list such as "
          "cuda:0,cuda:1",
          name);
  require(!options.cuda_stream || kind == "cuda", "a CUDA stream was given for the device '{}'", name);

  const Provider provider = kind == "cpu"    ? cpu_provider()
                            : kind == "cuda" ? cuda_provider()
                                             : opencl_provider();
  const std::vector<DeviceInfo> found = provider.list();
  const bool has_none = found.front().id == kind;
  const int index = number && !has_none ? *number : default_index(found);
  if (index >= std::ssize(found)) {
    fail(ErrorCode::device_unavailable, "there is no device {}: the last is {}", name, found.back().id);
  }
  const DeviceInfo& device = found[index];
  if (!device.usable) {
    fail(ErrorCode::device_unavailable, "the device {} cannot be used: {}", name, problem_and_advice(device));
  }
  Context context = open(provider, found, index, options);
  state_of(context).device_reason = "it was asked for";
  return context;
}

/// Opens a GPU and compares it with the CPU. Throws if it cannot be trusted.
Context open_checked(const Provider& provider, const std::vector<DeviceInfo>& found, int index,
                     const ContextOptions& options) {
  Context context = open(provider, found, index, options);
  for (const SelfTestResult& result : core_selftest(context)) {
    if (!result.passed)
      fail(ErrorCode::device_failure, "{} failed its check: {}", result.name, result.detail);
  }
  state_of(context).device_reason = fmt::format("it is the first usable {} GPU, and it agrees with the CPU",
                                                provider.name == std::string("cuda") ? "CUDA" : "OpenCL");
  return context;
}

/// Goes through the GPUs in the order that "auto" prefers, with a warning for each that cannot be used.
class GpuChoice {
 public:
  std::optional<Context> next(const ContextOptions& options, bool same_backend = false) {
    for (; provider_ < 2; ++provider_, index_ = 0) {
      const Provider provider = provider_ == 0 ? cuda_provider() : opencl_provider();
      const std::vector<DeviceInfo> found = provider.list();
      while (index_ < std::ssize(found)) {
        const DeviceInfo& device = found[index_++];
        if (!device.gpu) continue;
        saw_gpu_ = true;
        std::string problem = problem_and_advice(device);
        try {
          if (device.usable) return open_checked(provider, found, index_ - 1, options);
        } catch (const Error& error) {
          if (error.code() == ErrorCode::cancelled) throw;
          problem = error.what();
        }
        if (options.on_warning) {
          const std::string name = device.name.empty() ? "" : " (" + device.name + ")";
          options.on_warning(fmt::format("passing over {}{}: {}", device.id, name, problem));
        }
      }
      if (same_backend) break;
    }
    return {};
  }

  Context cpu(const ContextOptions& options) const {
    Context context = open_named("cpu", options);
    state_of(context).device_reason =
        saw_gpu_ ? "no GPU here is usable" : "no usable CUDA or OpenCL GPU was found";
    return context;
  }

 private:
  int provider_ = 0;
  int index_ = 0;
  bool saw_gpu_ = false;
};

Context open_best(const ContextOptions& options, GpuChoice choice) {
  std::optional<Context> gpu = choice.next(options);
  if (!gpu) return choice.cpu(options);
  state_of(*gpu).open_successor = [options, choice] { return open_best(options, choice); };
  return std::move(*gpu);
}

ContextOptions options_of_partners(ContextState& first) {
  ContextOptions options = first.options;
  options.on_warning = [&first](const std::string& message) {
    const std::lock_guard lock(first.warnings_mutex);
    first.partners_warnings.push_back(message);
  };
  return options;
}

Context open_list(const std::string& names, const ContextOptions& options) {
  Context context = open_named(names.substr(0, names.find(',')), options);
  ContextState& first = state_of(context);
  for (size_t comma = names.find(','); comma != std::string::npos;) {
    const size_t begin = comma + 1;
    comma = names.find(',', begin);
    Context partner = open_named(names.substr(begin, comma - begin), options_of_partners(first));
    for (const DeviceInfo& earlier : context.labelling_devices()) {
      require(earlier.id != partner.device().id, "'{}' names {} twice", names, earlier.id);
    }
    first.partners.push_back(std::move(partner));
    first.device_reason = "they were asked for";
  }
  return context;
}

/// The GPUs of one back end, since OpenCL lists CUDA's cards again.
Context open_all(const ContextOptions& options) {
  GpuChoice choice;
  if (std::optional<Context> context = choice.next(options)) {
    ContextState& first = state_of(*context);
    while (auto partner = choice.next(options_of_partners(first), true))
      first.partners.push_back(std::move(*partner));
    first.device_reason = "all usable GPUs were asked for";
    return std::move(*context);
  }
  // One OpenCL device that is no GPU is the CPU by a slower road. Several were set up on purpose.
  std::vector<std::string> others;
  for (const DeviceInfo& device : opencl_provider().list()) {
    if (device.usable && !device.gpu) others.push_back(device.id);
  }
  if (others.size() < 2) return choice.cpu(options);
  Context context = open_list(fmt::format("{}", fmt::join(others, ",")), options);
  state_of(context).device_reason = "all devices were asked for, and none is a usable GPU";
  return context;
}

Context open_context(const ContextOptions& options) {
  const std::string& name = options.device;
  require(options.threads >= 0, "the number of threads cannot be {}", options.threads);
  require(options.precision >= Precision::standard && options.precision <= Precision::half,
          "unknown precision");
  const CudaAllocator& allocator = options.cuda_allocator;
  require(!allocator.allocate == !allocator.release, "cuda_allocator needs both of its functions");
  require(!allocator.allocate || options.cuda_stream,
          "cuda_allocator needs cuda_stream, whose order it keeps");
  require(!options.cuda_stream || (name != "all" && std::ranges::count(name, ',') == 0),
          "a CUDA stream belongs to one device, and '{}' names several", name);
  if (name == "auto") return options.cuda_stream ? open_list("cuda", options) : open_best(options, {});
  Context context = name == "all" ? open_all(options) : open_list(name, options);
  state_of(context).pass_on_partners_warnings();
  return context;
}

}  // namespace

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> all;
  for (const Provider& provider : {cpu_provider(), cuda_provider(), opencl_provider()}) {
    std::ranges::move(provider.list(), std::back_inserter(all));
  }
  return all;
}

Context::Context(const ContextOptions& options) : Context(open_context(options)) {}
Context::Context(const std::string& device) : Context(ContextOptions{.device = device}) {}

}  // namespace kpconv
