#pragma once

/// Typed kernels take 16-bit features and `LiveRows`. A back end that has them runs these operators on them:
/// the convolutions that `has_typed_kernel` accepts and their gradients, `linear`, `multiply_transposed`,
/// `convolve_depthwise`, `max_pool`, `gather_rows` and, up to `max_typed_search_width`, `find_neighbors`.

#include <functional>
#include <memory>

#include "core/backend/convolution.hpp"

namespace kpconv {

constexpr int64_t max_typed_search_width = 64;
constexpr int64_t max_typed_scan_points = int64_t{1} << 22;
constexpr int64_t max_typed_scan_features = 32;

inline bool has_typed_kernel(int64_t kernel_size, int64_t table_width, Aggregation aggregation,
                             bool count_normalized, bool deformable) {
  return kernel_size <= 16 && table_width <= 128 && aggregation == Aggregation::sum && !count_normalized &&
         !deformable;
}

inline bool has_typed_kernel(const Convolution& layer) {
  return has_typed_kernel(layer.geometry.kernel_points.rows, layer.geometry.table.cols, layer.aggregation,
                          layer.count_normalized, layer.offsets.present());
}

/// The bits of a pass's status.
constexpr int32_t pass_overflowed = 1;
constexpr int32_t pass_over_capacity = 2;

/// `row[column] * scale + offset`, or with the column -1 the offset alone.
struct ScanFeature {
  int column;
  float scale;
  float offset;
};

/// Begins a pass, and clears its status. A point with a feature that is not finite gets NaN coordinates.
struct ReadScanArgs {
  View<const float> scan;
  std::span<const ScanFeature> features;
  View<float> out;  ///< Dense rows of x, y, z and the features.
  int32_t* count;
  int32_t* status;
};

/// `group_cells` and `cell_means` of one cloud, whose number of cells stays on the device.
struct SubsampleArgs {
  Batch batch;
  float inverse_cell;
  View<const float> values;
  View<float> out;  ///< More cells than it has rows set `pass_over_capacity`.
  int32_t* count;
  int32_t* status;
  int32_t* cell_of_points = nullptr;  ///< Optional.
};

/// Gives each point the code of its cell's largest logit. After a fault in the pass, all get -1.
struct WriteLabelsArgs {
  View<const float> logits;
  const int32_t* cell_of_points;
  const int32_t* codes;
  const int32_t* status;
  View<int32_t> labels;
};

/// The launches of a pass over a scan, with the memory between them.
class RecordedPass {
 public:
  virtual ~RecordedPass() = default;

  /// Neither allocates nor waits.
  virtual void run(const ReadScanArgs& first, const WriteLabelsArgs& last) = 0;
};

class TypedOps {
 public:
  virtual ~TypedOps() = default;

  /// The first question for a type compares its kernels with the portable ones.
  virtual bool supports(ElementType type) = 0;

  virtual void subsample(const SubsampleArgs& args) = 0;

  /// Calls `middle` to warm up, and again to record. It may use only typed kernels, and must release what it
  /// allocates. `first` and `last` have no points.
  virtual std::unique_ptr<RecordedPass> record(const ReadScanArgs& first, const std::function<void()>& middle,
                                               const WriteLabelsArgs& last) = 0;

  /// Whether the caller is capturing the stream, which rules out transfers and waits.
  virtual bool capturing() = 0;
};

}  // namespace kpconv
