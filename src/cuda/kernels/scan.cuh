#pragma once

// The first and the last kernel of a pass over a scan. Only these touch the caller's arrays.

#include "cuda/kernels/common.cuh"

namespace kpconv::cuda {
namespace {

// A point with a feature that is not finite is left out, as one with such a coordinate is.
__global__ __launch_bounds__(usual_threads) void read_scan_kernel(const GRID_CONSTANT ReadScanParams p) {
  if (first_item() == 0) {
    *p.count = p.rows;
    *p.status = 0;
  }
  for (int64_t row = first_item(); row < p.rows; row += item_step()) {
    const float* from = p.scan + row * p.stride;
    float* to = p.out + row * (3 + p.feature_count);
    bool finite = true;
    for (int i = 0; i < p.feature_count; ++i) {
      const ReadScanParams::Feature& feature = p.features[i];
      const float value =
          feature.column < 0 ? feature.offset : from[feature.column] * feature.scale + feature.offset;
      to[3 + i] = value;
      finite = finite && is_finite(value);
    }
    UNROLLED for (int axis = 0; axis < 3; ++axis) to[axis] = finite ? from[axis] : NAN;
  }
}

void read_scan(Queue& queue, const ReadScanParams& p) {
  launch_over(queue, "read_scan", read_scan_kernel, p, {p.rows});
}

// After a fault anywhere in the pass, no point gets a label.
__global__ __launch_bounds__(usual_threads) void write_labels_kernel(const WriteLabelsParams p) {
  for (int64_t row = first_item(); row < p.rows; row += item_step()) {
    const int cell = *p.status == 0 ? p.cell_of_points[row] : -1;
    int label = -1;
    if (cell >= 0) {
      const float* logits = static_cast<const float*>(p.logits.data) + cell * p.logits.stride;
      int best = 0;
      for (int i = 1; i < p.logits.cols; ++i) best = logits[i] > logits[best] ? i : best;
      label = p.codes[best];
    }
    p.labels[row * p.stride] = label;
  }
}

void write_labels(Queue& queue, const WriteLabelsParams& p) {
  launch_over(queue, "write_labels", write_labels_kernel, p, {p.rows});
}

}  // namespace
}  // namespace kpconv::cuda
