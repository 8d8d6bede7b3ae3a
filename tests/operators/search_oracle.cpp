#include "operators/search_oracle.hpp"

#include <algorithm>
#include <cfloat>
#include <numeric>
#include <vector>

namespace kpconv::test {
namespace {

using Eigen::Index;

float squared_distance(const Floats& from, Index i, const Floats& to, Index j) {
  const float dx = to(j, 0) - from(i, 0);
  const float dy = to(j, 1) - from(i, 1);
  const float dz = to(j, 2) - from(i, 2);
  return (dx * dx + dy * dy) + dz * dz;
}

Lengths starts_of(const Lengths& lengths, Index rows) {
  Lengths starts{0};
  std::partial_sum(lengths.begin(), lengths.end(), std::back_inserter(starts));
  if (lengths.empty()) starts.push_back(rows);
  return starts;
}

std::vector<int> finite_rows(const Floats& points, Index begin, Index end) {
  std::vector<int> rows;
  for (auto row = static_cast<int>(begin); row < end; ++row) {
    if (points.row(row).allFinite()) rows.push_back(row);
  }
  return rows;
}

}  // namespace

Ints oracle::knn_search(const Floats& queries, const Floats& supports, int64_t k,
                        const SearchOptions& options) {
  const Lengths query_starts = starts_of(options.query_lengths, queries.rows());
  const Lengths support_starts = starts_of(options.support_lengths, supports.rows());
  Ints table = Ints::Constant(queries.rows(), k, -1);
  for (size_t cloud = 0; cloud + 1 < query_starts.size(); ++cloud) {
    const std::vector<int> candidates =
        finite_rows(supports, support_starts[cloud], support_starts[cloud + 1]);
    const int64_t kept = std::min<int64_t>(k, std::ssize(candidates));
    std::vector<std::pair<float, int>> found;
    for (const int i : finite_rows(queries, query_starts[cloud], query_starts[cloud + 1])) {
      found.clear();
      for (const int j : candidates) found.emplace_back(squared_distance(queries, i, supports, j), j);
      std::partial_sort(found.begin(), found.begin() + kept, found.end());
      for (int64_t h = 0; h < kept; ++h) table(i, h) = found[h].second;
    }
  }
  return table;
}

Ints oracle::radius_search_padded(const Floats& queries, const Floats& supports, double radius,
                                  const SearchOptions& options) {
  const Ints wide = radius_search(queries, supports, radius, supports.rows() + 1, options);
  Index longest = 1;
  while (longest < wide.cols() && (wide.col(longest).array() >= 0).any()) ++longest;
  return wide.leftCols(longest);
}

Ints oracle::farthest_point_sample(const Floats& points, const Lengths& counts,
                                   const FarthestPointOptions& options) {
  const Lengths starts = starts_of(options.lengths, points.rows());
  const Lengths out_starts = starts_of(counts, 0);
  Ints samples = Ints::Constant(out_starts.back(), 1, -1);
  std::vector<float> gaps(points.rows(), INFINITY);
  for (size_t cloud = 0; cloud < counts.size(); ++cloud) {
    std::vector<int> left = finite_rows(points, starts[cloud], starts[cloud + 1]);
    auto next = std::ranges::find(left, starts[cloud] + (options.starts.empty() ? 0 : options.starts[cloud]));
    if (next == left.end()) next = left.begin();
    for (int64_t taken = 0; taken < counts[cloud] && !left.empty(); ++taken) {
      const int sample = samples(out_starts[cloud] + taken) = *next;
      left.erase(next);
      for (const int row : left)
        gaps[row] = std::min(gaps[row], squared_distance(points, sample, points, row));
      next = std::ranges::max_element(left, {}, [&](int row) { return gaps[row]; });
    }
  }
  return samples;
}

Floats awkward_cloud(const std::string& kind, int64_t count) {
  Floats points = random_floats(count, 3, 10, 11);
  for (Index row = 0; row < count; ++row) {
    auto point = points.row(row);
    if (kind == "line") point << 1, static_cast<float>(row) * 0.01F, -2;
    if (kind == "plane") point(0) = 3;
    if (kind == "lattice") point = point.array().round();
    if (kind == "duplicates" && row % 12 < 5) point.setConstant(row % 24 == 0 ? -0.0F : 0.0F);
    if (kind == "core" && row % 2 == 0) point *= row % 4 == 0 ? 1e-2F : 1e-5F;
    if (kind == "thinning") point *= std::exp2(point(0));
    if (kind == "offset") point = point.array() + 500000;
    if (kind == "one place") point.setConstant(7);
  }
  if (kind == "outliers") {
    points.topRows(5) << 1e7F, 0, 0, -1e12F, 1e12F, 5, 1e30F, 1e30F, 0, FLT_MAX, -FLT_MAX, 1, NAN, 0, 0;
  }
  return points;
}

}  // namespace kpconv::test
