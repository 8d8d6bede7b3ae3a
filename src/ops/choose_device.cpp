/// Making a context: from a device's name to an open back end.

#include <kpconv/context.hpp>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/context_state.hpp"
#include "core/fail.hpp"

namespace kpconv {
namespace {

using detail::ContextState;

std::unique_ptr<ContextState> open(const Provider& provider, const std::vector<DeviceInfo>& found, int index,
                                   const ContextOptions& options) {
  auto state = std::make_unique<ContextState>(options);
  state->device = found[index];
  state->opened_backend = provider.open(index, options, state->threads);
  return state;
}

/// The first usable GPU, else the first usable device, else the first entry, which says what is wrong.
int default_index(const std::vector<DeviceInfo>& found) {
  const auto best = std::ranges::max_element(found, {}, [](const DeviceInfo& device) {
    return device.usable ? 1 + static_cast<int>(device.gpu) : 0;
  });
  return static_cast<int>(best - found.begin());
}

std::unique_ptr<ContextState> open_named(const std::string& name, const ContextOptions& options) {
  const size_t colon = name.find(':');
  const std::string kind = name.substr(0, colon);
  std::optional<int> number;
  bool well_formed = kind == "cpu" || kind == "cuda" || kind == "opencl";
  if (colon != std::string::npos) {
    const char* end = name.data() + name.size();
    const auto parsed = std::from_chars(name.data() + colon + 1, end, number.emplace());
    well_formed &= kind != "cpu" && parsed.ec == std::errc() && parsed.ptr == end && *number >= 0;
  }
  require(well_formed, "'{}' is not a device: use auto, cpu, cuda, cuda:N, opencl or opencl:N", name);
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
    fail(ErrorCode::device_unavailable, "the device {} cannot be used: {}{}{}", name, device.problem,
         device.advice.empty() ? "" : "; ", device.advice);
  }
  auto state = open(provider, found, index, options);
  state->device_reason = "it was asked for";
  return state;
}

/// Opens a GPU and compares it with the CPU. Throws if it cannot be trusted.
Context open_checked(const Provider& provider, const std::vector<DeviceInfo>& found, int index,
                     const ContextOptions& options) {
  Context context(open(provider, found, index, options));
  for (const SelfTestResult& result : selftest(context)) {
    if (!result.passed)
      fail(ErrorCode::device_failure, "{} failed its check: {}", result.name, result.detail);
  }
  context.state().device_reason = fmt::format("it is the first usable {} GPU, and it agrees with the CPU",
                                              provider.name == std::string("cuda") ? "CUDA" : "OpenCL");
  return context;
}

Context open_best(const ContextOptions& options) {
  bool saw_gpu = false;
  for (const Provider& provider : {cuda_provider(), opencl_provider()}) {
    const std::vector<DeviceInfo> found = provider.list();
    for (int index = 0; index < std::ssize(found); ++index) {
      const DeviceInfo& device = found[index];
      if (!device.gpu || device.id == provider.name) continue;
      saw_gpu = true;
      std::string problem = device.problem;
      try {
        if (device.usable) return open_checked(provider, found, index, options);
      } catch (const Error& error) {
        problem = error.what();
      }
      if (options.on_warning) {
        options.on_warning(fmt::format("passing over {} ({}): {}", device.id, device.name, problem));
      }
    }
  }
  Context context(open_named("cpu", options));
  context.state().device_reason = saw_gpu ? "no GPU here is usable" : "no CUDA or OpenCL GPU was found";
  return context;
}

Context open_context(const ContextOptions& options) {
  require(options.threads >= 0, "the number of threads cannot be {}", options.threads);
  if (options.device != "auto") return Context(open_named(options.device, options));
  return options.cuda_stream ? Context(open_named("cuda", options)) : open_best(options);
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
