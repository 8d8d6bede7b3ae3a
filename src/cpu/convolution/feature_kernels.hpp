#pragma once

/// The vector loops of convolutions and GEMMs. Each runs on one thread.

#include "cpu/workspace.hpp"

namespace kpconv::cpu {

/// A block of an output. Its first column is a multiple of the panel width.
struct Tile {
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

/// One thread's room for a convolution's tile. An edge is a query with one of its neighbours; a link is an
/// edge with a kernel point that it counts for.
struct ConvolutionScratch {
  /// The arrays of edges and links are rows of these.
  enum FloatRow { offset_x, offset_y, offset_z, spare_x, spare_y, spare_z, link_weight, float_rows };
  enum IntRow {
    edge_support,
    edge_tag,
    spare_tag,
    edge_closest,
    row_end,
    link_tag,
    link_continues,
    linked_query,
    int_rows
  };

  View<float> floats;
  View<int32_t> ints;
  float* sums;          ///< A row of features for each query that the current kernel point reaches.
  float* accumulators;  ///< The tile's output so far.
  float* deformed;      ///< Moved kernels for each query or, over a reversed table, distances for each edge.
};

/// A moved kernel is one row: all x, all y, all z and all modulations, each in whole vectors. The spare
/// kernel points are infinitely far.
constexpr int64_t moved_parts = 4;

/// Sums of features by kernel point. Over a reversed table, queries and supports have changed places, the
/// features are the result's gradient, and rigid kernel points are negated.
struct ConvolutionJob {
  const Convolution& convolution;
  View<const float> features;  ///< On the sparse way, padded to `feature_step`.
  /// For the dense way, and absent otherwise: the kernel points as a row for each axis, in whole vectors.
  View<const float> kernel_axes;
  const Cells* readers = nullptr;  ///< Stands in for the table where that is reversed.
  View<const float> moved;         ///< Each support's moved kernel, where a deformable table is reversed.
};

/// What the gradients do with a job's sums. A tile's columns are those of the partner and of `out`.
struct GradientJob {
  ConvolutionJob sums;
  /// Optional: a row for each query, whose outer products with the sums make the weights' gradient.
  View<const float> partner;
  /// Optional. Over a reversed table, the features' gradient; else the offsets', which the tiles of the first
  /// column write. Either way the job's weights are the layer's, transposed.
  FloatTarget out;
};

/// The regulariser's sums, in extents, and what a unit of each adds to the loss.
struct RegularizerJob {
  const KernelGeometry& geometry;
  View<const float> offsets;
  float repulse_extent;
  float fit_scale;
  float repulse_scale;
  FloatTarget gradient;
};

struct DepthwiseKernels;

struct FeatureKernels {
  const char* instruction_set;
  int64_t lanes;

  /// Packed weights are `[kernel point][panel][input][column]`. A panel has this many columns, except that
  /// the last has what is left, rounded up to whole vectors. With few inputs, one more matrix follows for the
  /// dense way: its rows are `[input][kernel point]`, with the kernel points in whole vectors.
  int64_t panel_width;

  /// A convolution reads a row of features in steps of this many.
  int64_t (*feature_step)(int64_t channels);

  /// `counts` divides each row of the output. Optional.
  void (*convolve_tile)(const ConvolutionJob& job, const float* counts, const Tile& tile,
                        const ConvolutionScratch& scratch, View<float> out);

  /// Adds to `weight_sums`, which is `[kernel point][partner's column][feature]` with the features in whole
  /// vectors, or on the dense way `[partner's column][feature][kernel point]`.
  void (*gradient_tile)(const GradientJob& job, const Tile& tile, const ConvolutionScratch& scratch,
                        float* weight_sums);

  /// Writes a moved kernel for each row of offsets.
  void (*move_kernels)(View<const float> kernel_points, View<const float> offsets, float extent, float* out);

  void (*regularize_tile)(const RegularizerJob& job, const Tile& tile, const ConvolutionScratch& scratch,
                          double* fit_and_repulse);

  /// `rows` are the tile's own, and rounded if the weights are in fixed point.
  void (*linear_tile)(View<const float> rows, const PackedMatrix& weights, const Epilogue& epilogue,
                      const Tile& tile, float* accumulators, View<float> out);

  /// Writes each row's words in fixed point and then its scale, in place or not. Null on a processor that
  /// gains nothing by it.
  void (*round_rows)(View<const float> rows, const float* input_scales, View<float> out);

  const DepthwiseKernels& depthwise;
};

/// The kernels of the best instruction set that this machine has.
const FeatureKernels& feature_kernels();

}  // namespace kpconv::cpu
