#include <algorithm>
#include <bit>
#include <limits>

#include "gpu/gpu_backend.hpp"

namespace kpconv::gpu {
namespace {

int bits_for(int64_t largest) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(largest))); }

/// The cell numbers along one axis are `low` plus a number of `bits` bits.
struct Axis {
  int low = 0;
  int bits = 0;
};

/// `bounds` has six values for each group of the kernel `cell_bounds`.
Axis axis_within(std::span<const int32_t> bounds, size_t axis) {
  int low = std::numeric_limits<int>::max();
  int high = std::numeric_limits<int>::min();
  for (size_t group = 0; group < bounds.size(); group += 6) {
    low = std::min(low, bounds[group + axis]);
    high = std::max(high, -bounds[group + 3 + axis]);
  }
  return low > high ? Axis{} : Axis{low, bits_for(int64_t{high} - low)};
}

}  // namespace

// The bounds cost a read-back, but shrink the key from 124 bits to what the batch needs: mostly one word.
Array<int32_t> GpuBackend::sort_by_cell(const DeviceBatch& batch, float inverse_cell) {
  const int count = rows_of(batch.points);
  const int groups = static_cast<int>(std::min<int64_t>(covering(count).count, bounds_groups));
  const auto group_bounds = allocate<int32_t>(groups, 6);
  launch(Kernel::cell_bounds, {groups}, batch.points, count, inverse_cell, groups, group_bounds);
  const std::span<const int32_t> bounds = read_back(group_bounds);
  const Axis x = axis_within(bounds, 0);
  const Axis y = axis_within(bounds, 1);
  const Axis z = axis_within(bounds, 2);

  const int cell_bits = x.bits + y.bits + z.bits;
  const int key_bits = bits_for(batch.clouds) + cell_bits;
  auto keys = allocate<uint32_t>(count);
  auto order = allocate<int32_t>(count);
  for (int sorted = 0; sorted < key_bits; sorted += 32) {
    launch(Kernel::cell_keys, covering(count), batch.arguments(), inverse_cell, x.low, y.low, z.low,
           cell_bits - sorted, y.bits + z.bits - sorted, z.bits - sorted, -sorted, keys, order);
    runtime_->sort_pairs(keys, order, std::min(key_bits - sorted, 32));
  }
  return order;
}

Cells GpuBackend::group_cells(const Batch& batch, float inverse_cell, std::span<int64_t> cell_starts) {
  const int64_t count = batch.points.rows;
  const DeviceBatch uploaded = upload_starts(batch);
  Cells cells{.starts = allocate<int32_t>(count + 1)};
  if (count > 0) cells.members = sort_by_cell(uploaded, inverse_cell);

  auto ranks = allocate<int32_t>(count + 1);
  const auto first_cells = allocate<int32_t>(uploaded.clouds + 1);
  const auto find_borders = [&](const int32_t* starts) {
    launch(Kernel::cell_borders, covering(count + 1), uploaded.arguments(), inverse_cell, cells.members,
           ranks, starts, first_cells);
  };
  find_borders(nullptr);
  runtime_->exclusive_sum(ranks);
  find_borders(cells.starts.data());

  std::ranges::copy(read_back(first_cells), cell_starts.begin());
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
  const int count = rows_of(labels);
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
         static_cast<int>(cells.count), rows_of(out), out);
}

}  // namespace kpconv::gpu
