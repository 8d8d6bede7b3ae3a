#include "gpu/operators/sampling.hpp"

#include <algorithm>

#include "core/views.hpp"
#include "gpu/operators/curve.hpp"

namespace kpconv::gpu {
namespace {

// What one launch of the sampling may take, since its blocks cannot be cut short.
constexpr int64_t sampling_instructions = int64_t{1} << 23;

}  // namespace

// The bounds shrink the key from 124 bits to what the batch needs. That is nearly always one word, so the
// work goes ahead on that guess, and the one read-back tells both the number of cells and whether the guess
// held.
Cells GpuSampling::group_cells(const GroupCellsArgs& args) {
  const int count = row_count(args.batch.points);
  const DeviceBatch uploaded = upload_starts(args.batch);
  const int blocks = static_cast<int>(std::min<int64_t>(covering(count).blocks, bounds_blocks));
  const auto bounds = allocate<int32_t>(blocks, 6);
  launch(Kernel::cell_bounds, {blocks}, args.batch.points, count, args.inverse_cell, blocks, bounds);

  const int64_t positions = args.batch.points.rows + 1;
  Cells cells{.members = allocate<int32_t>(count), .starts = allocate<int32_t>(positions)};
  auto keys = allocate<uint32_t>(count);
  auto ranks = allocate<int32_t>(positions);
  // The first cell of each cloud, the number of cells, and the length of a key.
  const auto summary = allocate<int32_t>(uploaded.clouds + 2);
  int sorted_bits = 0;
  const auto find_borders = [&](const int32_t* starts) {
    launch(Kernel::cell_borders, covering(positions), uploaded.arguments(), args.inverse_cell, cells.members,
           ranks, starts, sorted_bits, summary);
  };

  std::span<const int32_t> found;
  int key_bits = 32;
  while (sorted_bits < key_bits) {
    for (; count > 0 && sorted_bits < key_bits; sorted_bits += 32) {
      launch(Kernel::cell_keys, covering(count), uploaded.arguments(), args.inverse_cell, bounds, blocks,
             sorted_bits, keys, cells.members, summary);
      runtime().sort_pairs(keys, cells.members, std::min(key_bits - sorted_bits, 32));
    }
    find_borders(nullptr);
    runtime().exclusive_sum(ranks);
    find_borders(cells.starts.data());
    found = read_back(summary);
    key_bits = count > 0 ? found.back() : 0;
  }
  std::ranges::copy(found.first(args.cell_starts.size()), args.cell_starts.begin());
  cells.count = args.cell_starts.back();
  return cells;
}

void GpuSampling::cell_means(const CellMeansArgs& args) {
  launch(Kernel::cell_means, covering(args.cells.count * args.values.cols), args.cells.members,
         args.cells.starts, static_cast<int>(args.cells.count), args.values, args.values.cols, args.out);
}

// Sorting by label and then by cell keeps the work linear, however many labels crowd one cell.
void GpuSampling::cell_modes(const CellModesArgs& args) {
  if (args.cells.count == 0) return;
  const int count = row_count(args.labels);
  const int cell_count = static_cast<int>(args.cells.count);
  auto owners = allocate<int32_t>(count);
  cell_of_points({args.cells, owners});

  auto keys = allocate<uint32_t>(count);
  auto order = allocate<int32_t>(count);
  launch(Kernel::label_keys, covering(count), args.labels, count, keys, order);
  runtime().sort_pairs(keys, order, 32);
  launch(Kernel::owner_keys, covering(count), owners, cell_count, order, count, keys);
  runtime().sort_pairs(keys, order, bits_for(cell_count));
  launch(Kernel::cell_modes, covering(cell_count), order, args.cells.starts, cell_count, args.labels,
         args.out);
}

void GpuSampling::cell_of_points(const CellOfPointsArgs& args) {
  launch(Kernel::cell_of_points, covering(args.out.rows), args.cells.members, args.cells.starts,
         static_cast<int>(args.cells.count), row_count(args.out), args.out);
}

void GpuSampling::farthest_points(const FarthestPointsArgs& args) {
  const auto& batch = args.batch;
  if (args.out.rows == 0) return;
  const Curve curve(*this, batch);
  int64_t max_points = 0;
  int64_t max_samples = 0;
  plan_.clear();
  for (int64_t cloud = 0; cloud < batch.clouds(); ++cloud) {
    for (const int64_t value : {args.firsts[cloud], args.out_starts[cloud], args.out_starts[cloud + 1]}) {
      plan_.push_back(static_cast<int32_t>(value));
    }
    max_points = std::max(max_points, batch.starts[cloud + 1] - batch.starts[cloud]);
    max_samples = std::max(max_samples, args.out_starts[cloud + 1] - args.out_starts[cloud]);
  }
  const auto plan = upload(backend(), view_of(plan_));

  const int64_t stretches = batch.points.rows / sampling_stretch + batch.clouds();
  const auto gaps = allocate<float>(batch.points.rows);
  const auto boxes = allocate<float>(stretches, floats_in_box);
  const auto bids = allocate<uint64_t>(stretches);
  // A thread tests each of its boxes in about as many steps as a stretch has points, and narrows a few.
  const int64_t instructions_per_sample = max_points / block_size + 4096;
  const int64_t samples = divide_up(sampling_instructions, instructions_per_sample);
  for (int64_t done = 0; done < max_samples; done += samples) {
    launch(Kernel::take_farthest, {.blocks = batch.clouds(), .instructions = sampling_instructions},
           curve.batch.arguments(), curve.entries, plan, static_cast<int>(done), static_cast<int>(samples),
           gaps, boxes, bids, args.out);
  }
}

}  // namespace kpconv::gpu
