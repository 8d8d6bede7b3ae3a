#pragma once

/// Each method is defined beside its algorithm.

#include "cpu/workspace.hpp"

namespace kpconv::cpu {

class CpuConvolution final : public ConvolutionOps {
 public:
  CpuConvolution(const Workspace& work, GemmOps& gemm) : work_(work), gemm_(gemm) {}

  void convolve(const ConvolveArgs& args) override;
  void convolve_backward(const ConvolveBackwardArgs& args) override;
  void deformation_loss(const DeformationLossArgs& args) override;
  ClosestLinks link_closest(const KernelGeometry& geometry) override;
  void convolve_depthwise(const ConvolveDepthwiseArgs& args) override;
  void convolve_depthwise_backward(const ConvolveDepthwiseBackwardArgs& args) override;

 private:
  const Workspace& work_;
  GemmOps& gemm_;
};

}  // namespace kpconv::cpu
