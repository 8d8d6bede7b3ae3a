#include "emulation/emulated_runtime.hpp"

#include <cstring>
#include <stdexcept>

#include "core/context_state.hpp"
#include "cuda/operators/device.hpp"
#include "emulation/guarded_block.hpp"
#include "emulation/kernels.hpp"

namespace kpconv::emulation {
namespace {

class GuardedMemory final : public gpu::DeviceMemory {
 public:
  explicit GuardedMemory(EmulatedGpu& card) : card_(card) {}

  void* allocate(size_t bytes) override {
    ++card_.allocations;
    GuardedBlock block(bytes);
    return blocks_.emplace(block.data(), std::move(block)).first->first;
  }

  void release(void* block) noexcept override { blocks_.erase(block); }
  void close() noexcept override {}
  size_t peak_bytes() override { throw std::logic_error("the emulator does not measure memory"); }

 private:
  EmulatedGpu& card_;
  std::map<void*, GuardedBlock> blocks_;
};

class EmulatedDevice final : public cuda::Device {
 public:
  explicit EmulatedDevice(EmulatedGpu& gpu) : gpu_(gpu) {
    // With one SM, the kernels whose counts are on the device must loop.
    card = {.architecture = gpu.hardware.typed_kernels ? 86 : 75,
            .processors = 1,
            .max_shared_bytes = gpu.hardware.shared_bytes};
  }

  void push(const cuda::Launch& launch) override {
    ++gpu_.launches[std::string("typed_") + launch.name];
    if (launch.shared_bytes > card.max_shared_bytes)
      throw std::logic_error("a launch has too much shared memory");
    run_launch(launch, gpu_.core);
  }

  std::unique_ptr<cuda::LaunchGraph> make_graph(std::span<const cuda::Launch> launches) override {
    return std::make_unique<Graph>(*this, launches);
  }

  bool capturing() override { return false; }
  unsigned long long* host_word() override { return &word_; }

 private:
  struct Graph final : cuda::LaunchGraph {
    Graph(EmulatedDevice& owner, std::span<const cuda::Launch> all)
        : device(owner), middle(all.begin() + 1, all.end() - 1) {}

    void run(const cuda::Launch& first, const cuda::Launch& last) override {
      device.push(first);
      for (const cuda::Launch& launch : middle) device.push(launch);
      device.push(last);
    }

    EmulatedDevice& device;
    std::vector<cuda::Launch> middle;
  };

  EmulatedGpu& gpu_;
  unsigned long long word_ = 0;
};

class EmulatedRuntime final : public gpu::Runtime {
 public:
  explicit EmulatedRuntime(EmulatedGpu& card)
      : Runtime(std::make_shared<GuardedMemory>(card)), card_(card), device_(card) {}

  void override_operators(gpu::GpuBackend& backend, const ContextOptions& options) override {
    cuda::override_operators(backend, device_, typed_kernels(), options);
  }

  void write(const void* host, size_t bytes, void* buffer) override { copy(host, bytes, buffer); }
  void read(const void* buffer, size_t bytes, void* host) override {
    ++card_.read_backs;
    copy(buffer, bytes, host);
  }
  void copy(const void* from, size_t bytes, void* to) override { std::memcpy(to, from, bytes); }
  void synchronize() override {}
  bool has_tensor_cores() override { return card_.hardware.tensor_cores; }

  void launch(gpu::Kernel kernel, gpu::LaunchConfig config, gpu::Arguments arguments) override {
    ++card_.launches[gpu::kernel_names[static_cast<size_t>(kernel)]];
    void* addresses[gpu::Arguments::capacity] = {};
    KernelArguments given{addresses};
    for (int i = 0; i < arguments.count(); ++i) {
      addresses[i] = arguments.address(i);
      given.sizes.push_back(arguments.size(i));
    }
    bind_kernel(kernel, config, given, card_.core)();
  }

  void sort_pairs(Array<uint32_t>& keys, Array<int32_t>& values, int bits) override {
    emulation::sort_pairs(keys.data(), values.data(), keys.size(), bits);
  }

  void exclusive_sum(Array<int32_t>& values) override {
    emulation::exclusive_sum(values.data(), values.size());
  }

 private:
  EmulatedGpu& card_;
  EmulatedDevice device_;
};

Context open(EmulatedGpu& card, ContextOptions options) {
  options.threads = 1;
  options.on_warning = [&card](const std::string& message) { card.warnings.push_back(message); };
  auto state = std::make_unique<detail::ContextState>(options);
  state->device = {.id = "cuda:0", .name = "an emulated GPU", .gpu = true, .usable = true};
  state->opened_backend = std::make_unique<gpu::GpuBackend>(std::make_unique<EmulatedRuntime>(card), options);
  return detail::Access::make<Context>(std::move(state));
}

}  // namespace

EmulatedGpu::EmulatedGpu(const ContextOptions& options, Hardware given)
    : hardware(given), core{given.fault}, context(open(*this, options)) {}

EmulatedGpu::EmulatedGpu(Precision precision, Fault fault, bool with_tensor_cores)
    : EmulatedGpu({.precision = precision},
                  {.fault = fault, .tensor_cores = with_tensor_cores, .typed_kernels = false}) {}

}  // namespace kpconv::emulation
