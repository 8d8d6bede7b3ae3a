#include <kpconv/cloud.hpp>
#include <kpconv/operators.hpp>

#include <atomic>
#include <cmath>
#include <limits>

#include "io/crs/lengths.hpp"
#include "io/formats.hpp"
#include "io/strings.hpp"

namespace kpconv {
namespace {

std::vector<io::Column> averaged_columns(const detail::CloudData& cloud) {
  std::vector<io::Column> columns = cloud.columns();
  std::erase_if(columns, [](const io::Column& column) {
    const std::string& name = column.field.name;
    if (column.field.no_data) return true;
    return !io::is_color(name) && !io::same_name(name, "nir") && !io::same_name(name, "intensity");
  });
  return columns;
}

Subsampled<double> subsample_columns(Context& context, const detail::CloudData& cloud, double cell,
                                     const std::vector<io::Column>& averaged,
                                     const std::optional<io::Column>& classes) {
  Array<float> features(cloud.size(), std::ssize(averaged));
  Array<int32_t> labels(cloud.size(), classes ? 1 : 0);
  const io::Field label{.type = io::Scalar::int32};
  state_of(context).threads.parallel_for(cloud.size(), io::point_grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      for (int64_t i = 0; i < features.cols(); ++i) features(row, i) = static_cast<float>(averaged[i][row]);
      if (!classes) continue;
      const double code = (*classes)[row];
      label.set(reinterpret_cast<std::byte*>(&labels(row)), std::isnan(code) ? -1 : code);
    }
  });
  SubsampleOptions options;
  if (!averaged.empty()) options.features = features;
  if (classes) options.labels = labels;
  return grid_subsample(context, cloud.points.view(), cell, options);
}

/// Each cell's first point.
Array<int32_t> first_members(const Threads& threads, const Array<int32_t>& cell_of, int64_t cells) {
  Array<int32_t> first(cells, 1);
  threads.parallel_for(cells, io::point_grain, [&](Chunk chunk) {
    std::fill(first.data() + chunk.begin, first.data() + chunk.end, std::numeric_limits<int32_t>::max());
  });
  threads.parallel_for(cell_of.rows(), io::point_grain, [&](Chunk chunk) {
    for (auto row = static_cast<int32_t>(chunk.begin); row < chunk.end; ++row) {
      if (cell_of(row) < 0) continue;
      const std::atomic_ref lowest(first(cell_of(row)));
      int32_t seen = lowest;
      while (row < seen && !lowest.compare_exchange_weak(seen, row)) continue;
    }
  });
  return first;
}

}  // namespace

Cloud Cloud::subsample(Context& context, double cell) const try {
  require(data_ != nullptr, "this cloud was moved from");
  const detail::CloudData& cloud = *data_;
  io::check_map_coordinates(cloud.points.view(), cloud.units);
  const Threads& threads = state_of(context).threads;
  const std::vector<io::Column> averaged = averaged_columns(cloud);
  const std::optional<io::Column> classes = cloud.classes();
  Subsampled<double> cells = subsample_columns(context, cloud, cell, averaged, classes);
  const int64_t count = cells.points.rows();
  const Array<int32_t> first = first_members(threads, cells.inverse, count);

  auto result = std::make_unique<detail::CloudData>(cloud.with_room(0));
  result->points = std::move(cells.points);
  result->records = Array<std::byte>(count, cloud.records.cols());
  for (const io::Change& change : cloud.changes)
    result->changes.push_back({change.field, {count, change.values.cols()}});
  const std::vector<io::Column> means = averaged_columns(*result);
  const std::optional<io::Column> commonest = result->classes();
  threads.parallel_for(count, io::point_grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const auto copy_first = [&](const Array<std::byte>& from, Array<std::byte>& to) {
        std::copy_n(from.view().row(first(row)), from.cols(), to.view().row(row));
      };
      const auto set = [&](const io::Column& of_result, double value) {
        of_result.field.set(const_cast<std::byte*>(of_result.records.row(row)), value);
      };
      copy_first(cloud.records, result->records);
      for (size_t i = 0; i < cloud.changes.size(); ++i)
        copy_first(cloud.changes[i].values, result->changes[i].values);
      for (int64_t i = 0; i < std::ssize(means); ++i) set(means[i], cells.features(row, i));
      if (commonest) set(*commonest, cells.labels(row));
      if (!cloud.single_precision) continue;
      for (double& value : std::span(&result->points(row), 3)) value = static_cast<float>(value);
    }
  });
  if (cloud.origin) result->origin = cloud.origin->for_new_points(state_of(context), *result);
  return Cloud(std::move(result));
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory while subsampling {} points", size());
}

}  // namespace kpconv
