#pragma once

/// What the methods of a back end take and return. `Backend` states the rules that hold for all of them.

#include <span>

#include <kpconv/array.hpp>
#include <kpconv/operators.hpp>

#include "core/numbers.hpp"

namespace kpconv {

/// The first row of each cloud of a batch, then the number of rows. In host memory.
using CloudStarts = std::span<const int64_t>;

struct Batch {
  View<const float> points;
  CloudStarts starts;

  int64_t clouds() const { return std::ssize(starts) - 1; }
};

/// The finite points of a batch, grouped by cell. Cells are ordered by cloud, then by x, y and z.
struct Cells {
  int64_t count = 0;
  Array<int32_t> members;  ///< Input rows, cell by cell and ascending in each. May be longer than needed.
  Array<int32_t> starts;   ///< Where each cell begins in `members`: `count + 1` entries or more.
};

struct Search {
  Batch queries;
  Batch supports;
  float radius = 0;  ///< A neighbour has `(dx² + dy²) + dz² < radius * radius`, each step rounded to float.
};

/// Whether a row must be nearest first. Either way it holds the nearest, then -1, in an order that repeats.
enum class RowOrder { nearest_first, any };

/// `[kernel_size, inputs, outputs]` weights in the layout that the back end's GEMMs read.
struct PackedWeights {
  Array<float> data;
  int64_t kernel_size = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
};

/// What happens to a GEMM on its way out: `y = leaky_relu(y + bias + residual, negative_slope)`.
struct Epilogue {
  View<const float> bias;             ///< `[1, Cout]`. Optional.
  View<const float> residual;         ///< `[·, Cout]`. Optional; it may be the output itself.
  View<const int32_t> residual_rows;  ///< Column 0 picks each row's residual; padding adds none. Optional.
  float negative_slope = 1;           ///< In `[0, 1]`; 1 is no activation.
};

/// What decides the influences of a table's edges.
struct KernelGeometry {
  View<const float> queries;
  View<const float> supports;
  View<const int32_t> table;
  View<const float> kernel_points;
  float extent = 0;
  Influence influence = Influence::linear;
};

/// An edge whose squared length is not finite counts for nothing, under any influence.
struct Convolution {
  KernelGeometry geometry;
  View<const float> features;
  const PackedWeights* weights = nullptr;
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

/// Where a result goes: it replaces what is there, or is added to it.
struct Target {
  View<float> values;
  bool add = false;
};

/// What makes a GEMM add to a target.
inline Epilogue epilogue_of(Target target) {
  return {.residual = target.add ? target.values : View<float>()};
}

struct ConvolutionGradients {
  Target features;
  View<float> weights;
  View<float> offsets;
};

/// In a layout of the back end's choice, with a few words for each entry of the table.
struct ClosestLinks {
  Array<int32_t> integers;
  Array<float> influences;
};

/// KPConvD: `y[i, c] = Σ_j h_ij * weights[k_ij, c] * x[j, c]`, where `k_ij` is the edge's nearest kernel
/// point.
struct Depthwise {
  KernelGeometry geometry;
  View<const float> features;
  View<const float> weights;  ///< `[K, C]`

  /// KPConvX. Optional; `[M, K * P]`, where P divides C. Each term is also scaled by
  /// `sigmoid(attention[i, k_ij * P + c / (C / P)])`.
  View<const float> attention;
  View<const float> bias;  ///< `[1, C]`. Optional.
  float negative_slope = 1;
};

struct DepthwiseTargets {
  Target features;
  View<float> weights;
  View<float> attention;
};

/// `leaky_relu((x - mean) / sqrt(variance + epsilon) * weight + bias + residual, negative_slope)`. Every part
/// but x is optional, so this is also a plain bias, sum or activation.
struct Normalization {
  View<const float> features;
  View<const float> moments;  ///< `[2, groups]`: means, then variances. A batch norm's groups are channels.
  bool measured = false;  ///< Whether they are those of `features`, so that a gradient flows through them.
  float epsilon = 0;
  View<const float> weight;  ///< `[1, C]`
  View<const float> bias;    ///< `[1, C]`
  View<const float> residual;
  float negative_slope = 1;
};

struct NormalizationGradients {
  Target features;
  Target residual;
  View<float> weight;
  View<float> bias;
};

inline bool flows_through_moments(const Normalization& norm, const NormalizationGradients& out) {
  return norm.measured && norm.moments.present() && out.features.values.present();
}

/// From the biased variance of two rows or more to the unbiased one.
inline float unbiasing(int64_t rows) {
  return static_cast<float>(static_cast<double>(rows) / static_cast<double>(rows - 1));
}

enum class Reduction { sum, mean, max };

/// `m = β₁ m + (1 - β₁) g`, `v = β₂ v + (1 - β₂) g²`, `x = decay * x - rate * m / (sqrt(v) + epsilon)`. The
/// caller folds the bias corrections into the rate and epsilon.
struct AdamStep {
  float first_beta = 0;
  float second_beta = 0;
  float decay = 1;
  float rate = 0;
  float epsilon = 0;
};

/// The Gaussian influence is `exp(-d² * gaussian_rate(extent))`.
inline float gaussian_rate(float extent) {
  const double sigma = 0.3 * extent;
  return static_cast<float>(1 / (2 * sigma * sigma + 1e-9));
}

}  // namespace kpconv
