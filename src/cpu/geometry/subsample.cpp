#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "cpu/geometry/grid.hpp"
#include "cpu/geometry/operators.hpp"
#include "cpu/geometry/outliers.hpp"
#include "cpu/geometry/sort.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

using WideItem = unsigned __int128;

/// Where one cloud's cells go, before those of all clouds are joined.
struct CloudCells {
  int64_t first_row;
  int32_t* members;
  int32_t* starts;
};

template <class Item>
int64_t sort_into_cells(const Workspace& work, Array<Item> items, int64_t finite, int index_bits,
                        int key_bits, const CloudCells& out) {
  sort_items(work, items, index_bits, key_bits);
  work.threads.parallel_for(finite, tuning::light_grain, [&](Chunk chunk) {
    const auto mask = static_cast<uint32_t>((uint64_t{1} << index_bits) - 1);
    const auto first_row = static_cast<uint32_t>(out.first_row);
    std::transform(&items(chunk.begin), items.data() + chunk.end, out.members + chunk.begin, [=](Item item) {
      return static_cast<int32_t>((static_cast<uint32_t>(item) & mask) + first_row);
    });
  });
  return find_runs(work, items.data(), finite, index_bits, out.starts);
}

/// Numbers the cells of one axis in order: one by one where they are few enough, else by their floats' bits.
class WideAxis {
 public:
  WideAxis(double first, double size) : first_(first), dense_(size < 0x1p31) {
    bits = dense_ ? static_cast<int>(std::bit_width(static_cast<uint64_t>(size))) : 32;
  }

  uint32_t operator()(float cell) const {
    if (dense_) return static_cast<uint32_t>(cell - first_);
    const auto pattern = std::bit_cast<uint32_t>(cell + 0.0F);  // The sum turns -0 into 0.
    return (pattern >> 31) != 0 ? ~pattern : pattern | 0x80000000U;
  }

  int bits;

 private:
  double first_;
  bool dense_;
};

/// For clouds whose keys and indices do not fit 64 bits.
int64_t group_wide_cloud(const Workspace& work, View<const float> points, const Lattice& lattice,
                         int64_t finite, const CloudCells& out) {
  const WideAxis axes[3] = {{lattice.first[0], lattice.size[0]},
                            {lattice.first[1], lattice.size[1]},
                            {lattice.first[2], lattice.size[2]}};
  const int key_bits = axes[0].bits + axes[1].bits + axes[2].bits;
  const auto inverse_cell = static_cast<float>(lattice.inverse_cell);
  auto items = work.allocate<WideItem>(points.rows);
  work.threads.parallel_for(points.rows, tuning::light_grain, [&](Chunk chunk) {
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      const float* point = points.row(i);
      WideItem key = (WideItem{1} << key_bits) - 1;  // No finite point has it.
      if (std::isfinite(point[0]) && std::isfinite(point[1]) && std::isfinite(point[2])) {
        key = 0;
        for (int a = 0; a < 3; ++a) key = key << axes[a].bits | axes[a](std::floor(point[a] * inverse_cell));
      }
      items(i) = key << 32 | static_cast<uint64_t>(i);
    }
  });
  return sort_into_cells(work, std::move(items), finite, 32, key_bits, out);
}

struct CloudCounts {
  int64_t members = 0;
  int64_t cells = 0;
};

CloudCounts group_cloud(const Workspace& work, View<const float> points, float inverse_cell,
                        const CloudCells& out, bool drawn_in = false) {
  const Bounds box = bounds_of(work, points);
  if (box.finite == 0) return {};
  Lattice lattice{.inverse_cell = inverse_cell, .index_bits = index_bits_for(points.rows)};
  for (int axis = 0; axis < 3; ++axis) {
    lattice.first[axis] = std::floor(box.low[axis] * inverse_cell);
    lattice.size[axis] = std::floor(box.high[axis] * inverse_cell) - lattice.first[axis] + 1;
  }
  // Written so that a product that overflowed, and made a size NaN, also takes the wide path.
  if (!(lattice.keys() < std::ldexp(1.0, 64 - lattice.index_bits))) {
    const Array<float> nearer =
        drawn_in ? Array<float>() : with_outliers_drawn_in(work, points, inverse_cell);
    if (nearer.size() != 0) return group_cloud(work, nearer, inverse_cell, out, true);
    return {box.finite, group_wide_cloud(work, points, lattice, box.finite, out)};
  }
  auto items = work.allocate<uint64_t>(points.rows);
  work.threads.parallel_for(points.rows, tuning::light_grain, [&](Chunk chunk) {
    work.geometry.subsampling_items(rows_of(points, chunk.begin, chunk.end), lattice, chunk.begin,
                                    &items(chunk.begin));
  });
  const auto key_bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(lattice.keys())));
  return {box.finite, sort_into_cells(work, std::move(items), box.finite, lattice.index_bits, key_bits, out)};
}

/// Averages `Width` columns from `column` on.
template <int Width>
void mean_columns(const Cells& cells, View<const float> values, int64_t column, Chunk chunk,
                  View<float> out) {
  const int32_t* members = cells.members.data();
  const int32_t* starts = cells.starts.data();
  // Members lie anywhere in the input, and each mispredicted end of a cell stops the processor from reading
  // ahead.
  for (int64_t i = starts[chunk.begin]; i < starts[chunk.end]; ++i)
    __builtin_prefetch(values.row(members[i]) + column);
  for (int64_t cell = chunk.begin; cell < chunk.end; ++cell) {
    const float* first = values.row(members[starts[cell]]) + column;
    float sums[Width] = {};
    for (int64_t i = starts[cell] + 1; i < starts[cell + 1]; ++i) {
      const float* member = values.row(members[i]) + column;
      for (int c = 0; c < Width; ++c) sums[c] += member[c] - first[c];
    }
    const auto count = static_cast<float>(starts[cell + 1] - starts[cell]);
    for (int c = 0; c < Width; ++c) out(cell, column + c) = first[c] + sums[c] / count;
  }
}

int32_t commonest(int32_t* begin, int32_t* end) {
  std::sort(begin, end);
  int32_t best = *begin;
  int64_t best_count = 0;
  while (begin != end) {
    int32_t* next = std::upper_bound(begin, end, *begin);
    if (next - begin > best_count) {
      best = *begin;
      best_count = next - begin;
    }
    begin = next;
  }
  return best;
}

constexpr int64_t cell_grain = tuning::light_grain / 8;

}  // namespace

Cells CpuSampling::group_cells(const GroupCellsArgs& args) {
  const auto& batch = args.batch;
  const int64_t rows = batch.points.rows;
  Cells cells{.members = work_.allocate<int32_t>(rows), .starts = work_.allocate<int32_t>(rows + 1)};
  auto counts = work_.allocate<CloudCounts>(batch.clouds());
  work_.threads.parallel_for(batch.clouds(), 1, [&](Chunk cloud) {
    const int64_t first = batch.starts[cloud.index];
    counts(cloud.index) =
        group_cloud(work_, rows_of(batch.points, first, batch.starts[cloud.end]), args.inverse_cell,
                    {first, cells.members.data() + first, cells.starts.data() + first});
  });

  // Each cloud wrote from its first row on. Close the gaps.
  int64_t members = 0;
  for (int64_t cloud = 0; cloud < batch.clouds(); ++cloud) {
    const int64_t first = batch.starts[cloud];
    args.cell_starts[cloud] = cells.count;
    if (members != first) std::copy_n(&cells.members(first), counts(cloud).members, &cells.members(members));
    for (int64_t cell = 0; first != 0 && cell < counts(cloud).cells; ++cell) {
      cells.starts(cells.count + cell) = static_cast<int32_t>(cells.starts(first + cell) + members);
    }
    members += counts(cloud).members;
    cells.count += counts(cloud).cells;
  }
  args.cell_starts.back() = cells.count;
  cells.starts(cells.count) = static_cast<int32_t>(members);
  return cells;
}

void CpuSampling::cell_means(const CellMeansArgs& args) {
  const auto& values = args.values;
  work_.threads.parallel_for(args.cells.count, cell_grain, [&](Chunk chunk) {
    int64_t column = 0;
    for (; column + 8 <= values.cols; column += 8)
      mean_columns<8>(args.cells, values, column, chunk, args.out);
    for (; column + 3 <= values.cols; column += 3)
      mean_columns<3>(args.cells, values, column, chunk, args.out);
    for (; column < values.cols; ++column) mean_columns<1>(args.cells, values, column, chunk, args.out);
  });
}

void CpuSampling::cell_modes(const CellModesArgs& args) {
  const auto& cells = args.cells;
  auto grouped = work_.allocate<int32_t>(cells.starts(cells.count));
  work_.threads.parallel_for(cells.count, cell_grain, [&](Chunk chunk) {
    for (int64_t i = cells.starts(chunk.begin); i < cells.starts(chunk.end); ++i) {
      grouped(i) = args.labels(cells.members(i));
    }
    for (int64_t cell = chunk.begin; cell < chunk.end; ++cell) {
      args.out(cell) =
          commonest(grouped.data() + cells.starts(cell), grouped.data() + cells.starts(cell + 1));
    }
  });
}

void CpuSampling::cell_of_points(const CellOfPointsArgs& args) {
  const auto& cells = args.cells;
  if (cells.starts(cells.count) != args.out.rows) {
    work_.threads.parallel_for(args.out.rows, tuning::light_grain, [&](Chunk chunk) {
      for (int64_t i = chunk.begin; i < chunk.end; ++i) args.out(i) = -1;
    });
  }
  work_.threads.parallel_for(cells.count, cell_grain, [&](Chunk chunk) {
    const int32_t* members = cells.members.data();
    const int32_t* starts = cells.starts.data();
    const View<int32_t> rows = args.out;
    // One flat loop, since cells are short and a loop for each would mispredict its end.
    int64_t cell = chunk.begin;
    for (int64_t i = starts[chunk.begin], end = starts[chunk.end]; i < end; ++i) {
      rows(members[i]) = static_cast<int32_t>(cell);
      cell += starts[cell + 1] == i + 1;
    }
  });
}

}  // namespace kpconv::cpu
