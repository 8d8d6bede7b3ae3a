#pragma once

#include <kpconv/operators.hpp>

#include "core/backend/gemm.hpp"

namespace kpconv {

/// What decides the influences of a table's edges.
struct KernelGeometry {
  View<const float> queries;
  View<const float> supports;
  View<const int32_t> table;
  View<const float> kernel_points;
  float extent = 0;
  Influence influence = Influence::linear;
};

/// The Gaussian influence is `exp(-d² * gaussian_rate(extent))`.
inline float gaussian_rate(float extent) {
  const double sigma = 0.3 * extent;
  return static_cast<float>(1 / (2 * sigma * sigma + 1e-9));
}

/// An edge whose squared length is not finite counts for nothing, under any influence.
struct Convolution {
  KernelGeometry geometry;
  Features features;
  const PackedMatrix* weights = nullptr;
  Aggregation aggregation = Aggregation::sum;
  bool count_normalized = false;  ///< Applied before the epilogue. A row's features are summed in order.
  Epilogue epilogue;

  /// Optional, and not with `count_normalized`: makes it deformable. `[M, 3K]` moves each query's kernel
  /// points, in extents. `[M, 4K]` also scales each one's sum by `2 sigmoid(·)` of the last K. A neighbour
  /// that is within the extent of no moved point is dropped.
  View<const float> offsets;
};

inline bool is_modulated(View<const float> offsets, View<const float> kernel_points) {
  return offsets.cols == 4 * kernel_points.rows;
}

struct ConvolveArgs {
  Convolution convolution;
  FeaturesOut out;
};

struct ConvolveBackwardArgs {
  Convolution convolution;    ///< Its packed weights and its epilogue are not read.
  View<const float> weights;  ///< `[K * Cin, Cout]`
  const Cells* readers;       ///< The reverse of the table. Only the features' gradient needs it.
  Features gradient;          ///< Of the result before the epilogue.
  struct {
    Target features;
    View<float> weights;
    View<float> offsets;
  } out;
};

struct DeformationLossArgs {
  KernelGeometry geometry;
  View<const float> offsets;
  float repulse_extent;
  float scale;
  View<float> terms;  ///< `[1, 2]`: gets `fit` and `repulse`.
  /// Gets the gradient of `scale * (2 fit + repulse)`, which is 0 in the columns of modulations.
  Target offset_gradient;
};

/// Each edge's nearest kernel point and its influence, for the depthwise layers that share a geometry. The
/// layout is the back end's choice, with a few words for each entry of the table.
struct ClosestLinks {
  Array<int32_t> integers;
  Array<float> influences;
};

/// KPConvD: `y[i, c] = Σ_j h_ij * weights[k_ij, c] * x[j, c]`, where `k_ij` is the edge's nearest kernel
/// point.
struct Depthwise {
  KernelGeometry geometry;
  Features features;
  View<const float> weights;  ///< `[K, C]`

  /// KPConvX. Optional; `[M, K * P]`, where P divides C. Each term is also scaled by
  /// `sigmoid(attention[i, k_ij * P + c / (C / P)])`.
  View<const float> attention;
  View<const float> bias;  ///< `[1, C]`. Optional.
  float negative_slope = 1;
};

struct ConvolveDepthwiseArgs {
  Depthwise layer;
  const ClosestLinks& links;
  FeaturesOut out;
};

/// As `ConvolveBackwardArgs`.
struct ConvolveDepthwiseBackwardArgs {
  Depthwise layer;
  const ClosestLinks& links;
  const Cells* readers;
  Features gradient;
  struct {
    Target features;
    View<float> weights;
    View<float> attention;
  } out;
};

class ConvolutionOps {
 public:
  virtual ~ConvolutionOps() = default;
  virtual void convolve(const ConvolveArgs& args) = 0;
  virtual void convolve_backward(const ConvolveBackwardArgs& args) = 0;
  virtual void deformation_loss(const DeformationLossArgs& args) = 0;
  virtual ClosestLinks link_closest(const KernelGeometry& geometry) = 0;
  virtual void convolve_depthwise(const ConvolveDepthwiseArgs& args) = 0;
  virtual void convolve_depthwise_backward(const ConvolveDepthwiseBackwardArgs& args) = 0;
};

}  // namespace kpconv
