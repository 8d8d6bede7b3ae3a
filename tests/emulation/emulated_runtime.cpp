#include "emulation/emulated_runtime.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "core/context_state.hpp"
#include "emulation/kernels.hpp"
#include "gpu/gpu_backend.hpp"

namespace kpconv::emulation {
namespace {

class HostPool final : public gpu::MemoryPool {
 public:
  HostPool() : MemoryPool("the emulated GPU", SIZE_MAX) {}

 private:
  // Fresh memory holds NaNs.
  void* allocate_block(size_t bytes) override {
    void* block = std::malloc(bytes);
    return block == nullptr ? nullptr : std::memset(block, 0xff, bytes);
  }
  void free_block(void* block) noexcept override { std::free(block); }
};

class EmulatedRuntime final : public gpu::Runtime {
 public:
  explicit EmulatedRuntime(EmulatedGpu& card) : Runtime(std::make_shared<HostPool>()), card_(card) {}

  void write(const void* host, size_t bytes, void* buffer) override { copy(host, bytes, buffer); }
  void read(const void* buffer, size_t bytes, void* host) override {
    ++card_.read_backs;
    copy(buffer, bytes, host);
  }
  void copy(const void* from, size_t bytes, void* to) override { std::memcpy(to, from, bytes); }
  void synchronize() override {}
  bool has_tensor_cores() override { return card_.has_tensor_cores; }

  void launch(gpu::Kernel kernel, gpu::LaunchConfig config, gpu::Arguments arguments) override {
    ++card_.launches[gpu::kernel_names[static_cast<size_t>(kernel)]];
    run_kernel(kernel, config, arguments, card_.core);
  }

  void sort_pairs(Array<uint32_t>& keys, Array<int32_t>& values, int bits) override {
    std::vector<std::pair<uint32_t, int32_t>> pairs(keys.size());
    for (int64_t i = 0; i < keys.size(); ++i) pairs[i] = {keys.data()[i], values.data()[i]};
    std::stable_sort(pairs.begin(), pairs.end(), [&](const auto& a, const auto& b) {
      return a.first << (32 - bits) < b.first << (32 - bits);
    });
    for (int64_t i = 0; i < keys.size(); ++i) std::tie(keys.data()[i], values.data()[i]) = pairs[i];
  }

  void exclusive_sum(Array<int32_t>& values) override {
    std::exclusive_scan(values.data(), values.data() + values.size(), values.data(), 0U);
  }

 private:
  EmulatedGpu& card_;
};

Context open(EmulatedGpu& card, Precision precision) {
  const ContextOptions options{
      .threads = 1, .precision = precision, .on_warning = [&card](const std::string& message) {
        card.warnings.push_back(message);
      }};
  auto state = std::make_unique<detail::ContextState>(options);
  state->device = {.id = "cuda:0", .name = "an emulated GPU", .gpu = true, .usable = true};
  state->opened_backend = std::make_unique<gpu::GpuBackend>(std::make_unique<EmulatedRuntime>(card), options);
  return detail::Access::make<Context>(std::move(state));
}

}  // namespace

EmulatedGpu::EmulatedGpu(Precision precision, Fault fault, bool with_tensor_cores)
    : core{fault}, has_tensor_cores(with_tensor_cores), context(open(*this, precision)) {}

}  // namespace kpconv::emulation
