#pragma once

/// The vector loops of KPConvD and KPConvX. Each runs on one thread.

#include "cpu/convolution/feature_kernels.hpp"

namespace kpconv::cpu {

/// One query's links, or some of one support's. An edge with no influence is not among them.
struct LinkList {
  const int32_t* sources;  ///< The rows of features to sum.
  const int32_t* kernel_points;
  const float* influences;
  int64_t size;
};

/// A row of `ClosestLinks::integers` holds the number of links, then their supports and their kernel points,
/// each with room for a row of the table.
constexpr int64_t link_row_width(int64_t table_width) { return 1 + 2 * table_width; }

inline LinkList links_of(const ClosestLinks& links, int64_t query) {
  const int32_t* row = &links.integers(query);
  return {row + 1, row + 1 + links.influences.cols(), &links.influences(query), row[0]};
}

struct DepthwiseJob {
  const ClosestLinks& links;
  View<const float> features;  ///< These three are in whole vectors.
  View<const float> weights;
  View<const float> gradient;
  int64_t channels;

  View<const float> attention;
  int64_t groups;             ///< Entries of attention for each kernel point.
  const int32_t* group_of;    ///< For each vector of channels, the group of the first.
  const int32_t* group_lane;  ///< For each channel, how many groups after that one its own is.
};

struct DepthwiseScratch {
  float* gates;  ///< The sigmoids of a list of links, and a vector more.
  float* row;    ///< One row of channels.
};

struct DepthwiseKernels {
  void (*link_tile)(const KernelGeometry& geometry, const Tile& tile, const ConvolutionScratch& scratch,
                    ClosestLinks& links);
  void (*convolve_rows)(const DepthwiseJob& job, const Epilogue& epilogue, int64_t begin, int64_t end,
                        const DepthwiseScratch& scratch, View<float> out);

  /// Writes the features' gradient for these supports.
  void (*reversed_rows)(const DepthwiseJob& job, const Cells& readers, int64_t begin, int64_t end,
                        const DepthwiseScratch& scratch, FloatTarget out);

  /// For these queries, adds to `weight_sums`, which is shaped as the job's weights, and writes the
  /// attention's gradient. Either may be absent.
  void (*gradient_rows)(const DepthwiseJob& job, int64_t begin, int64_t end, const DepthwiseScratch& scratch,
                        float* weight_sums, View<float> attention_gradient);
};

}  // namespace kpconv::cpu
