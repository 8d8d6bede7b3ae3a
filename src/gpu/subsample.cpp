#include <algorithm>

#include "gpu/gpu_backend.hpp"

namespace kpconv::gpu {

// The bounds shrink the key from 124 bits to what the batch needs. That is nearly always one word, so the
// work goes ahead on that guess, and the one read-back tells both the number of cells and whether the guess
// held.
Cells GpuBackend::group_cells(const Batch& batch, float inverse_cell, std::span<int64_t> cell_starts) {
  const int count = row_count(batch.points);
  const DeviceBatch uploaded = upload_starts(batch);
  const int blocks = static_cast<int>(std::min<int64_t>(covering(count).blocks, bounds_blocks));
  const auto bounds = allocate<int32_t>(blocks, 6);
  launch(Kernel::cell_bounds, {blocks}, batch.points, count, inverse_cell, blocks, bounds);

  const int64_t positions = batch.points.rows + 1;
  Cells cells{.members = allocate<int32_t>(count), .starts = allocate<int32_t>(positions)};
  auto keys = allocate<uint32_t>(count);
  auto ranks = allocate<int32_t>(positions);
  // The first cell of each cloud, the number of cells, and the length of a key.
  const auto summary = allocate<int32_t>(uploaded.clouds + 2);
  int sorted_bits = 0;
  const auto find_borders = [&](const int32_t* starts) {
    launch(Kernel::cell_borders, covering(positions), uploaded.arguments(), inverse_cell, cells.members,
           ranks, starts, sorted_bits, summary);
  };

  std::span<const int32_t> found;
  int key_bits = 32;
  while (sorted_bits < key_bits) {
    for (; count > 0 && sorted_bits < key_bits; sorted_bits += 32) {
      launch(Kernel::cell_keys, covering(count), uploaded.arguments(), inverse_cell, bounds, blocks,
             sorted_bits, keys, cells.members, summary);
      runtime_->sort_pairs(keys, cells.members, std::min(key_bits - sorted_bits, 32));
    }
    find_borders(nullptr);
    runtime_->exclusive_sum(ranks);
    find_borders(cells.starts.data());
    found = read_back(summary);
    key_bits = count > 0 ? found.back() : 0;
  }
  std::ranges::copy(found.first(cell_starts.size()), cell_starts.begin());
  cells.count = cell_starts.back();
  return cells;
}

void GpuBackend::cell_means(const Cells& cells, View<const float> values, View<float> out) {
  launch(Kernel::cell_means, covering(cells.count * values.cols), cells.members, cells.starts,
         static_cast<int>(cells.count), values, values.cols, out);
}

// Sorting by label and then by cell keeps the work linear, however many labels crowd one cell.
void GpuBackend::cell_modes(const Cells& cells, View<const int32_t> labels, View<int32_t> out) {
  if (cells.count == 0) return;
  const int count = row_count(labels);
  const int cell_count = static_cast<int>(cells.count);
  auto owners = allocate<int32_t>(count);
  cell_of_points(cells, owners);

  auto keys = allocate<uint32_t>(count);
  auto order = allocate<int32_t>(count);
  launch(Kernel::label_keys, covering(count), labels, count, keys, order);
  runtime_->sort_pairs(keys, order, 32);
  launch(Kernel::owner_keys, covering(count), owners, cell_count, order, count, keys);
  runtime_->sort_pairs(keys, order, bits_for(cell_count));
  launch(Kernel::cell_modes, covering(cell_count), order, cells.starts, cell_count, labels, out);
}

void GpuBackend::cell_of_points(const Cells& cells, View<int32_t> out) {
  launch(Kernel::cell_of_points, covering(out.rows), cells.members, cells.starts,
         static_cast<int>(cells.count), row_count(out), out);
}

}  // namespace kpconv::gpu
