#pragma once

#include "gpu/operators/launcher.hpp"

namespace kpconv::gpu {

constexpr int64_t floats_in_box = 8;

// Any order of a cloud's points is right, and for so few the sorts cost more than they save.
constexpr int max_unsorted_points = 128;

/// The points of a batch, sorted by cloud and along the curve.
struct Curve {
  Curve(Launcher& launcher, const Batch& given)
      : batch(launcher.upload_starts(given)),
        order(launcher.allocate<int32_t>(given.points.rows)),
        entries(launcher.allocate<float>(given.points.rows, 4)) {
    const int count = row_count(given.points);
    auto keys = launcher.allocate<uint32_t>(count);
    const int word_bits[] = {3 * curve_low_digits, 3 * curve_middle_digits, 32, bits_for(batch.clouds - 1)};
    for (int word = 0; word <= curve_words && word_bits[word] > 0 && count > 0; ++word) {
      launcher.launch(Kernel::curve_keys, covering(count), batch.arguments(), word, keys, order);
      if (count <= max_unsorted_points) break;
      launcher.runtime().sort_pairs(keys, order, word_bits[word]);
    }
    launcher.launch(Kernel::tree_entries, covering(count), batch.points, count, order, entries);
  }

  DeviceBatch batch;
  Array<int32_t> order;
  Array<float> entries;
};

}  // namespace kpconv::gpu
