#include <kpconv/context.hpp>

#include "core/context_state.hpp"
#include "core/fail.hpp"
#include "core/views.hpp"

namespace kpconv {

const char* version() { return KPCONV_VERSION; }

Backend& detail::ContextState::backend() const {
  if (since_opened.forked() && opened_backend->memory() == Memory::device) {
    fail(ErrorCode::device_unavailable,
         "a forked process cannot use {}, which its parent opened; use the CPU, or start the process afresh",
         device.id);
  }
  return *opened_backend;
}

void detail::ContextState::report_progress(int64_t done, int64_t total) const {
  if (options.on_progress && !options.on_progress(done, total))
    fail(ErrorCode::cancelled, "the job was cancelled");
}

void detail::ContextState::pass_on_partners_warnings() {
  std::unique_lock lock(warnings_mutex);
  const std::vector<std::string> messages = std::exchange(partners_warnings, {});
  lock.unlock();
  for (const std::string& message : messages) warn(message);
}

Context::Context(std::unique_ptr<detail::ContextState> state) : state_(std::move(state)) {}
Context::Context(Context&& other) noexcept = default;
Context& Context::operator=(Context&& other) noexcept = default;
Context::~Context() = default;

detail::ContextState& Context::state() const { return held(state_, "context"); }

const DeviceInfo& Context::device() const { return state().device; }

std::vector<DeviceInfo> Context::labelling_devices() const {
  std::vector<DeviceInfo> all{state().in_charge().device};
  for (const Context& partner : state().partners) all.push_back(partner.device());
  return all;
}

const std::string& Context::device_reason() const { return state().device_reason; }
int Context::threads() const { return state().threads.count(); }

void Context::synchronize() {
  Backend& backend = state().backend();
  backend.synchronize();
  backend.indexing->report_bad_table();
}

std::shared_ptr<detail::Allocator> Context::device_allocator() {
  Backend& backend = state().backend();
  // An array that the caller keeps should not hold on to the CPU's scratch memory.
  return backend.memory() == Memory::host ? detail::heap_allocator() : backend.allocator();
}

void Context::copy_bytes(View<const std::byte> from, View<std::byte> to) {
  Backend& backend = state().backend();
  check_view(backend, from, "the source");
  check_view(backend, to, "the destination");
  require(from.rows == to.rows && from.cols == to.cols,
          "cannot copy {} rows of {} bytes to {} rows of {} bytes", from.rows, from.cols, to.rows, to.cols);
  if (from.memory == Memory::host && to.memory == Memory::host) return copy_on_host(from, to);
  backend.copy(from, to);
}

}  // namespace kpconv
