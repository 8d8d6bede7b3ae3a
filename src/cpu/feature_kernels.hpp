#pragma once

/// The vector loops of convolution, products and pooling. Each runs on one thread.

#include "cpu/workspace.hpp"

namespace kpconv::cpu {

constexpr int64_t cache_line_floats = 16;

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
  enum FloatRow { offset_x, offset_y, offset_z, support_x, support_y, support_z, link_weight, float_rows };
  enum IntRow {
    edge_support,
    edge_tag,
    edge_closest,
    row_end,
    link_tag,
    link_continues,
    linked_query,
    int_rows
  };

  View<float> floats;
  View<int32_t> ints;
  float* sums;      ///< A row of features for each query that the current kernel point reaches.
  float* products;  ///< The tile's output so far.
};

struct ConvolutionJob {
  const Convolution& convolution;
  View<const float> features;  ///< On the sparse way, padded to `feature_step`.
  /// For the dense way, and absent otherwise: the kernel points as a row for each axis, in whole vectors.
  View<const float> kernel_axes;
  const uint8_t* counted;  ///< For count normalisation, whether each support's features sum to more than 0.
  View<float> out;
};

struct FeatureKernels {
  const char* instruction_set;
  int64_t lanes;

  /// Packed weights are `[kernel point][panel][input][column]`. A panel has this many columns, except that
  /// the last has what is left, rounded up to whole vectors. With few inputs, one more matrix follows for the
  /// dense way: its rows are `[input][kernel point]`, with the kernel points in whole vectors.
  int64_t panel_width;

  /// A convolution reads a row of features in steps of this many.
  int64_t (*feature_step)(int64_t channels);

  void (*convolve_tile)(const ConvolutionJob& job, const Tile& tile, const ConvolutionScratch& scratch);
  void (*linear_tile)(View<const float> features, const PackedWeights& weights, const Epilogue& epilogue,
                      const Tile& tile, float* products, View<float> out);

  /// `neighbors` is room for one row of the table and a vector more.
  void (*max_pool)(View<const float> features, View<const int32_t> table, Padding padding, int32_t* neighbors,
                   View<float> out);

  /// The first row with an entry outside `[-1, support_count]`, or -1.
  int64_t (*find_bad_row)(View<const int32_t> table, int64_t support_count);
};

/// The kernels of the best instruction set that this machine has.
const FeatureKernels& feature_kernels();

}  // namespace kpconv::cpu
