#pragma once

#include <optional>

#include "gpu/operators/launcher.hpp"
#include "gpu/operators/tiling.hpp"

namespace kpconv::gpu {

/// Convolutions and linear layers, which share their tile GEMM.
class GpuLayers : public ConvolutionOps, public GemmOps, protected Launcher {
 public:
  GpuLayers(Backend& backend, Runtime& runtime, ContextOptions options)
      : Launcher(backend, runtime), options_(std::move(options)) {}

  /// Leaves out the tensor cores, so that it can be their reference.
  GpuLayers(Backend& backend, Runtime& runtime) : Launcher(backend, runtime) {
    gemms_.fill(GemmKind::portable);
    gradient_gemms_.fill(GemmKind::portable);
  }

  void convolve(const ConvolveArgs& args) override;
  void convolve_backward(const ConvolveBackwardArgs& args) override;
  void deformation_loss(const DeformationLossArgs& args) override;
  ClosestLinks link_closest(const KernelGeometry& geometry) override;
  void convolve_depthwise(const ConvolveDepthwiseArgs& args) override;
  void convolve_depthwise_backward(const ConvolveDepthwiseBackwardArgs& args) override;

  PackedMatrix pack_weights(const PackWeightsArgs& args) override;
  void linear(const LinearArgs& args) override;
  void transpose(const TransposeArgs& args) override;
  void multiply_transposed(const MultiplyTransposedArgs& args) override;

 private:
  /// The first call for each shape of tile compares its tensor-core kernels with their reference kernels.
  GemmKind gemm_for(int64_t outputs);
  GemmKind gradient_gemm(size_t shape);
  /// `wanted` if `run` gives the same arrays with it as with the portable GEMM.
  template <class Run>
  GemmKind check_against_reference(GemmKind wanted, const char* kernels, int columns, const Run& run);

  Array<float> pack(GemmKind gemm, Features matrix, Packing packing);
  PackedMatrix pack_weights_for(GemmKind gemm, View<const float> weights, int64_t kernel_size);
  Array<int32_t> count_divisors(const Convolution& convolution);
  /// With `readers` it runs over the reversed table, from features at the queries to the supports.
  void convolve_with(GemmKind gemm, const Convolution& convolution, FeaturesOut out,
                     const Cells* readers = nullptr);
  void linear_with(GemmKind gemm, Features features, const PackedMatrix& weights, const Epilogue& epilogue,
                   FeaturesOut out);
  struct Layer;
  template <class... Leading>
  void launch_layer(Kernel kernel, const Layer& layer, const Leading&... leading);

  /// A layer without kernel points is a linear one.
  void weight_gradient_with(GemmKind gemm, const Convolution& layer, Features gradient, View<float> out);
  void offset_gradient_with(GemmKind gemm, const Convolution& layer, View<const float> transposed_weights,
                            Features gradient, View<float> out);

  ContextOptions options_;
  std::array<std::optional<GemmKind>, tile_shapes.size()> gemms_;
  std::array<std::optional<GemmKind>, gradient_shapes.size()> gradient_gemms_;
};

}  // namespace kpconv::gpu
