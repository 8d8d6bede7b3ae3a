#include <kpconv/operators.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/call.hpp"

namespace kpconv {
namespace {

constexpr int64_t grain = 8192;

/// Groups the points, and fills in all of the result but its points.
template <class Coordinate>
Cells reduce_cells(Call& call, View<const float> points, float inverse_cell, const SubsampleOptions& options,
                   Memory memory, Subsampled<Coordinate>& result) {
  SamplingOps& ops = *call.backend.sampling;
  const View<const float> features = call.optional(options.features, "the features", points.rows,
                                                   std::max<int64_t>(options.features.cols, 1));
  const View<const int32_t> labels = call.optional(options.labels, "the labels", points.rows, 1);
  const Batch batch{points,
                    cloud_starts(options.lengths, points.rows, "lengths", call.state.cloud_starts[0])};
  std::vector<int64_t> starts(batch.starts.size());
  Cells cells = ops.group_cells({batch, inverse_cell, starts});
  for (size_t cloud = 1; cloud < starts.size(); ++cloud)
    result.lengths.push_back(starts[cloud] - starts[cloud - 1]);

  ops.cell_of_points({cells, call.result(memory, points.rows, 1, result.inverse)});
  if (features.present())
    ops.cell_means({cells, features, call.result(memory, cells.count, features.cols, result.features)});
  if (labels.present()) ops.cell_modes({cells, labels, call.result(memory, cells.count, 1, result.labels)});
  return cells;
}

/// Numbers one axis's cells in their order, with small whole floats that every device can group exactly.
/// Cells near the cloud's middle are counted from there; the few beyond are ranked.
void number_cells(const Threads& threads, View<const double> points, int axis, double inverse_cell,
                  View<float> numbers) {
  const auto cell_of = [&](int64_t row) {
    const double value = points(row, axis);
    return std::isfinite(value) ? std::clamp(std::floor(value * inverse_cell), -1e300, 1e300) : NAN;
  };
  std::vector<double> sample;
  for (int64_t row = 0; row < points.rows; row += points.rows / 255 + 1) {
    if (!std::isnan(cell_of(row))) sample.push_back(cell_of(row));
  }
  std::ranges::sort(sample);
  const double middle = sample.empty() ? 0 : sample[sample.size() / 2];

  constexpr double reach = 1 << 22;
  std::vector<std::vector<int64_t>> far_rows(divide_up(points.rows, grain));
  threads.parallel_for(points.rows, grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const double number = cell_of(row) - middle;
      numbers(row, axis) = static_cast<float>(number);
      if (std::abs(number) > reach) far_rows[chunk.index].push_back(row);
    }
  });

  std::vector<double> far_cells;
  for (const auto& rows : far_rows) std::ranges::transform(rows, std::back_inserter(far_cells), cell_of);
  std::ranges::sort(far_cells);
  far_cells.erase(std::unique(far_cells.begin(), far_cells.end()), far_cells.end());
  const auto count = static_cast<double>(far_cells.size());
  require(count < 3 * reach, "the cloud spans more than {} occupied cells on one axis; use a larger cell",
          3 * reach);
  for (const auto& rows : far_rows) {
    for (const int64_t row : rows) {
      const auto rank =
          static_cast<double>(std::ranges::lower_bound(far_cells, cell_of(row)) - far_cells.begin());
      numbers(row, axis) =
          static_cast<float>(cell_of(row) < middle ? -reach - count + rank : reach + 1 + rank);
    }
  }
}

}  // namespace

Subsampled<float> grid_subsample(Context& context, View<const float> points, double cell,
                                 const SubsampleOptions& options) {
  Call call(context);
  const View<const float> input = call.points(points, "the points");
  Subsampled<float> result;
  const Cells cells = reduce_cells(call, input, inverse_of_cell(cell), options, points.memory, result);
  call.backend.sampling->cell_means(
      {cells, input, call.result(points.memory, cells.count, 3, result.points)});
  call.finish();
  return result;
}

Subsampled<double> grid_subsample(Context& context, View<const double> points, double cell,
                                  const SubsampleOptions& options) try {
  Call call(context);
  Backend& backend = call.backend;
  const Threads& threads = call.state.threads;
  require(points.memory == Memory::host, "points in double precision must be in host memory");
  check_matrix(backend, points, "the points", any_size, 3);
  checked_length(cell, "cell size");
  Array<float> numbers(points.rows, 3);
  for (int axis = 0; axis < 3; ++axis) number_cells(threads, points, axis, 1 / cell, numbers);
  Subsampled<double> result;
  const Cells cells =
      reduce_cells(call, call.points(numbers, "the points"), 1, options, Memory::host, result);
  call.finish();

  const std::vector<int32_t> members = download(backend, cells.members.view());
  const std::vector<int32_t> first_member = download(backend, cells.starts.view());
  result.points = Array<double>(cells.count, 3);
  threads.parallel_for(cells.count, grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const int32_t begin = first_member[row];
      const int32_t end = first_member[row + 1];
      for (int axis = 0; axis < 3; ++axis) {
        const double first = points(members[begin], axis);
        double sum = 0;
        for (int32_t i = begin + 1; i < end; ++i) sum += points(members[i], axis) - first;
        result.points(row, axis) = first + sum / (end - begin);
      }
    }
  });
  return result;
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while subsampling {} points", points.rows);
}

}  // namespace kpconv
