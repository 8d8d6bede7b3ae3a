#include "cpu/geometry/outliers.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <utility>

#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

constexpr int64_t max_outliers = 4096;

/// Up to this cell, a float is precise enough to be put in the middle of one.
constexpr float farthest_window = 1 << 20;

/// The cells `[low, high)` of one axis.
struct Window {
  float low = 0;
  float high = 0;
};

struct Outlier {
  int axis;
  float cell;
  int64_t row;
};

/// Three times the range that holds nearly all of a sample.
Window usual_cells(View<const float> points, int axis, float inverse_cell) {
  std::array<float, 256> sample{};
  int64_t size = 0;
  for (int64_t row = 0; row < points.rows; row += points.rows / 255 + 1) {
    if (std::isfinite(points(row, axis))) sample[size++] = std::floor(points(row, axis) * inverse_cell);
  }
  if (size == 0) return {};
  std::sort(sample.begin(), sample.begin() + size);
  const float low = sample[size / 64];
  const float high = sample[size - 1 - size / 64];
  const float margin = high - low + 64;
  return {low - margin, high + margin};
}

}  // namespace

Array<float> with_outliers_drawn_in(const Workspace& work, View<const float> points, float inverse_cell) {
  std::array<Window, 3> windows;
  for (int axis = 0; axis < 3; ++axis) {
    windows[axis] = usual_cells(points, axis, inverse_cell);
    if (!(windows[axis].low > -farthest_window && windows[axis].high < farthest_window)) return {};
  }

  auto copy = work.allocate<float>(points.rows, 3);
  auto outliers = work.allocate<Outlier>(max_outliers);
  std::atomic<int64_t> count{0};
  work.threads.parallel_for(points.rows, tuning::light_grain, [&](Chunk chunk) {
    for (int axis = 0; axis < 3; ++axis) {
      const Window window = windows[axis];
      for (int64_t row = chunk.begin; row < chunk.end; ++row) {
        const float value = copy(row, axis) = points(row, axis);
        const float position = value * inverse_cell;
        if ((position >= window.low && position < window.high) || !std::isfinite(value)) continue;
        const int64_t slot = count++;
        if (slot >= max_outliers) return;
        outliers(slot) = {axis, std::floor(position), row};
      }
    }
  });
  if (count > max_outliers) return {};

  const auto key = [](const Outlier& outlier) { return std::pair(outlier.axis, outlier.cell); };
  std::ranges::sort(outliers.begin(), outliers.begin() + count, {}, key);
  float rank = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Outlier& outlier = outliers(i);
    if (i > 0 && key(outlier) != key(outliers(i - 1))) ++rank;
    const Window window = windows[outlier.axis];
    const float first = outlier.cell < window.low ? window.low - static_cast<float>(count) : window.high;
    copy(outlier.row, outlier.axis) = (first + rank + 0.5F) / inverse_cell;
  }
  return copy;
}

}  // namespace kpconv::cpu
