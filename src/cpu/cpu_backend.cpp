#include "cpu/cpu_backend.hpp"

#include <fmt/format.h>

#include "core/views.hpp"
#include "cpu/arena.hpp"
#include "cpu/convolution/feature_kernels.hpp"
#include "cpu/geometry/geometry_kernels.hpp"
#include "cpu/layers/row_kernels.hpp"

namespace kpconv::cpu {

CpuBackend::CpuBackend(const Threads& threads)
    : work_{threads, make_arena(), row_kernels(), geometry_kernels(), feature_kernels()} {}

void CpuBackend::copy(View<const std::byte> from, View<std::byte> to) { copy_on_host(from, to); }

namespace {

std::vector<DeviceInfo> list() {
  return {
      {.id = "cpu", .name = fmt::format("CPU with {}", feature_kernels().instruction_set), .usable = true}};
}

std::unique_ptr<Backend> open(int /*index*/, const ContextOptions& /*options*/, const Threads& threads) {
  return std::make_unique<CpuBackend>(threads);
}

}  // namespace
}  // namespace kpconv::cpu

kpconv::Provider kpconv::cpu_provider() { return {"cpu", cpu::list, cpu::open}; }
