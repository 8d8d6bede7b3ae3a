#include <fmt/format.h>
#include <hwy/targets.h>

#include <cstdlib>

#include "core/views.hpp"
#include "cpu/arena.hpp"
#include "cpu/convolution/feature_kernels.hpp"
#include "cpu/convolution/operators.hpp"
#include "cpu/geometry/geometry_kernels.hpp"
#include "cpu/geometry/operators.hpp"
#include "cpu/layers/operators.hpp"
#include "cpu/layers/row_kernels.hpp"

namespace kpconv::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Threads& threads, Precision precision)
      : work_{threads, make_arena(), row_kernels(), geometry_kernels(), feature_kernels()} {
    sampling = std::make_shared<CpuSampling>(work_);
    search = std::make_shared<CpuSearch>(work_);
    gemm = make_gemm(work_, precision);
    convolution = std::make_shared<CpuConvolution>(work_, *gemm);
    norms = make_norms(work_);
    pooling = make_pooling(work_);
    indexing = make_indexing(work_);
    training = make_training(work_);
  }

  const std::shared_ptr<detail::Allocator>& allocator() override { return work_.arena; }
  void copy(View<const std::byte> from, View<std::byte> to) override { copy_on_host(from, to); }
  void synchronize() override {}

 private:
  Workspace work_;
};

/// So that a benchmark can measure what a lesser processor would run. Highway's better targets have lower
/// bits.
bool limit_instruction_set() {
  const char* const wanted = std::getenv("KPCONV_MAX_CPU");
  if (wanted == nullptr) return false;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (std::string_view(wanted) == hwy::TargetName(target)) hwy::DisableTargets(target - 1);
  }
  return true;
}

std::vector<DeviceInfo> list() {
  return {
      {.id = "cpu", .name = fmt::format("CPU with {}", feature_kernels().instruction_set), .usable = true}};
}

std::unique_ptr<Backend> open(int /*index*/, const ContextOptions& options, const Threads& threads) {
  return std::make_unique<CpuBackend>(threads, options.precision);
}

}  // namespace
}  // namespace kpconv::cpu

kpconv::Provider kpconv::cpu_provider() {
  [[maybe_unused]] static const bool limited = cpu::limit_instruction_set();
  return {"cpu", cpu::list, cpu::open};
}
