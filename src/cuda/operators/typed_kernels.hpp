#pragma once

#include <array>
#include <optional>
#include <vector>

#include "cuda/operators/device.hpp"

namespace kpconv::cuda {

/// What CUDA's own operators share: whether their kernels are trusted, and the queue, which may be recording.
class TypedKernels final : public TypedOps, public Queue {
 public:
  TypedKernels(gpu::GpuBackend& owner, Device& target, const Kernels& compiled, ContextOptions chosen);

  bool supports(ElementType type) override;
  void subsample(const SubsampleArgs& args) override;
  std::unique_ptr<RecordedPass> record(const ReadScanArgs& first, const std::function<void()>& middle,
                                       const WriteLabelsArgs& last) override;
  bool capturing() override { return device.capturing(); }

  void push(const Launch& launch) override;

  /// Whether an operator with a typed kernel runs on it. A watchdog needs the portable kernels' sub-launches
  /// for `long_work`, if those can do it.
  bool takes(Features input, FeaturesOut out, Features residual = {}, bool long_work = false);

  /// From the tile table. `table_width` is 0 for a linear layer.
  const TileShape& shape_for(Storage type, int64_t rows, int64_t inputs, int64_t outputs,
                             int table_width) const;

  /// Zeros, for a grid with this many supports to count in and leave as they were.
  int* grid_counts(int64_t supports, Array<int32_t>& room);

  gpu::GpuBackend& backend;
  Device& device;
  const Kernels& kernels;
  const ContextOptions options;
  const TileShape* forced_shape = nullptr;  ///< For checks and for tuning.

 private:
  struct Recording {
    std::vector<Launch> launches;
    Array<int32_t> grid_counts;
  };

  std::array<std::optional<bool>, 3> trusted_;
  Recording* recording_ = nullptr;
};

/// The name of a kernel for this type that differs from its reference kernel, or nothing.
std::string find_wrong_kernel(TypedKernels& typed, ElementType type);

// Each is a file of this folder, and sets the back end's families of its name.
void override_geometry(const std::shared_ptr<TypedKernels>& typed);
void override_layers(const std::shared_ptr<TypedKernels>& typed);
void override_rows(const std::shared_ptr<TypedKernels>& typed);

}  // namespace kpconv::cuda
