#include "operators/oracle.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>
#include <vector>

namespace kpconv::test::oracle {
namespace {

using Eigen::Index;

std::vector<int> cloud_of_rows(const Lengths& lengths, Index rows) {
  std::vector<int> clouds(lengths.empty() ? rows : 0);
  for (int cloud = 0; cloud < std::ssize(lengths); ++cloud)
    clouds.insert(clouds.end(), lengths[cloud], cloud);
  return clouds;
}

std::vector<int> neighbors_in(const Ints& table, Index row, Index supports) {
  std::vector<int> neighbors;
  for (const int entry : table.row(row)) {
    if (entry >= 0 && entry < supports) neighbors.push_back(entry);
  }
  return neighbors;
}

Doubles mean_of(const Floats& values, const std::vector<int>& rows) {
  Doubles sum = Doubles::Zero(1, values.cols());
  for (const int row : rows) sum += values.row(row).cast<double>();
  return sum / std::max<double>(1, static_cast<double>(rows.size()));
}

}  // namespace

double influence_at(double distance, double extent, Influence influence) {
  if (influence == Influence::linear) return std::max(0.0, 1 - distance / extent);
  if (influence == Influence::constant) return 1;
  return std::exp(-distance * distance / (2 * std::pow(0.3 * extent, 2) + 1e-9));
}

Cells grid_subsample(const Floats& points, double cell, const Lengths& lengths, const Floats& features,
                     const Ints& labels) {
  const std::vector<int> clouds = cloud_of_rows(lengths, points.rows());
  const auto inverse = static_cast<float>(1 / cell);
  std::map<std::tuple<int, float, float, float>, std::vector<int>> members;
  for (int i = 0; i < points.rows(); ++i) {
    const auto cell_on = [&](int axis) { return std::floor(points(i, axis) * inverse); };
    if (points.row(i).allFinite()) members[{clouds[i], cell_on(0), cell_on(1), cell_on(2)}].push_back(i);
  }
  const Index count = std::ssize(members);
  Cells cells{Doubles(count, 3), Lengths(std::max<size_t>(lengths.size(), 1)),
              Doubles(count, features.cols()), Ints(count, 1), Ints::Constant(points.rows(), 1, -1)};
  int row = 0;
  for (const auto& [key, rows] : members) {
    ++cells.lengths[std::get<0>(key)];
    cells.points.row(row) = mean_of(points, rows);
    cells.features.row(row) = mean_of(features, rows);
    std::map<int, int> votes;
    for (const int i : rows) {
      ++votes[labels(i)];
      cells.inverse(i) = row;
    }
    cells.labels(row++) = std::ranges::max_element(votes, {}, [](auto vote) { return vote.second; })->first;
  }
  return cells;
}

Ints radius_search(const Floats& queries, const Floats& supports, double radius, int64_t cap,
                   const SearchOptions& options) {
  const std::vector<int> query_clouds = cloud_of_rows(options.query_lengths, queries.rows());
  const std::vector<int> support_clouds = cloud_of_rows(options.support_lengths, supports.rows());
  const float limit = static_cast<float>(radius) * static_cast<float>(radius);
  Ints table = Ints::Constant(queries.rows(), cap, -1);
  for (Index i = 0; i < queries.rows(); ++i) {
    std::vector<std::pair<float, int>> found;
    for (int j = 0; j < supports.rows(); ++j) {
      const float dx = supports(j, 0) - queries(i, 0);
      const float dy = supports(j, 1) - queries(i, 1);
      const float dz = supports(j, 2) - queries(i, 2);
      const float squared = (dx * dx + dy * dy) + dz * dz;
      if (squared < limit && query_clouds[i] == support_clouds[j]) found.emplace_back(squared, j);
    }
    const int64_t kept = std::min<int64_t>(cap, std::ssize(found));
    std::partial_sort(found.begin(), found.begin() + kept, found.end());
    for (int64_t h = 0; h < kept; ++h) table(i, h) = found[h].second;
  }
  return table;
}

Doubles convolve(const Floats& queries, const Floats& supports, const Ints& table, const Floats& features,
                 const Floats& kernel_points, const Floats& weights, double extent,
                 const ConvolveOptions& options) {
  const Index channels = features.cols();
  Doubles sums = Doubles::Zero(queries.rows(), weights.rows());
  for (Index i = 0; i < queries.rows(); ++i) {
    int positive = 0;
    for (const int j : neighbors_in(table, i, supports.rows())) {
      const Eigen::RowVector3d offset = supports.row(j).cast<double>() - queries.row(i).cast<double>();
      if (!offset.allFinite()) continue;
      const Eigen::VectorXd distances = (kernel_points.cast<double>().rowwise() - offset).rowwise().norm();
      const Index closest = std::min_element(distances.begin(), distances.end()) - distances.begin();
      for (Index k = 0; k < distances.size(); ++k) {
        if (options.aggregation == Aggregation::closest && k != closest) continue;
        sums.row(i).segment(k * channels, channels) +=
            influence_at(distances(k), extent, options.influence) * features.row(j).cast<double>();
      }
      positive += features.row(j).cast<double>().sum() > 0 ? 1 : 0;
    }
    if (options.count_normalized) sums.row(i) /= std::max(1, positive);
  }
  Doubles out = sums.lazyProduct(Doubles(weights.cast<double>()));
  for (Index c = 0; options.bias.present() && c < out.cols(); ++c) out.col(c).array() += options.bias.data[c];
  return out;
}

Doubles max_pool(const Floats& features, const Ints& table, Padding padding) {
  Doubles out(table.rows(), features.cols());
  for (Index i = 0; i < table.rows(); ++i) {
    const std::vector<int> neighbors = neighbors_in(table, i, features.rows());
    const bool with_zero =
        neighbors.empty() || (padding == Padding::zero && std::ssize(neighbors) < table.cols());
    out.row(i).setConstant(with_zero ? 0 : -INFINITY);
    for (const int j : neighbors) out.row(i) = out.row(i).cwiseMax(features.row(j).cast<double>());
  }
  return out;
}

Doubles nearest_upsample(const Floats& features, const Ints& table) {
  return max_pool(features, table.leftCols(1), Padding::ignored);
}

Doubles linear(const Floats& features, const Floats& weights, const Floats& bias) {
  Doubles out = Doubles(features.cast<double>()).lazyProduct(Doubles(weights.cast<double>()));
  for (Index row = 0; row < out.rows(); ++row) {
    for (Index c = 0; c < bias.size(); ++c) out(row, c) += bias(c);
  }
  return out;
}

Doubles global_average(const Floats& features, const Lengths& lengths) {
  const std::vector<int> clouds = cloud_of_rows(lengths, features.rows());
  std::vector<std::vector<int>> rows(std::max<size_t>(lengths.size(), 1));
  for (int i = 0; i < features.rows(); ++i) rows[clouds[i]].push_back(i);
  Doubles out(rows.size(), features.cols());
  for (Index cloud = 0; cloud < out.rows(); ++cloud) out.row(cloud) = mean_of(features, rows[cloud]);
  return out;
}

}  // namespace kpconv::test::oracle
