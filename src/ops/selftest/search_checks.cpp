#include <kpconv/search.hpp>

#include "ops/selftest/checks.hpp"

namespace kpconv::checks {
namespace {

Array<float> small_queries() { return on_x_axis({0, 2.5F}); }
Array<float> small_supports() { return on_x_axis({1, -1, 3}); }

Values uncapped(Context& c, View<const float> queries, View<const float> supports, double radius,
                const Lengths& lengths) {
  const RaggedNeighbors ragged = radius_search_ragged(c, queries, supports, radius, {lengths, lengths});
  return values_of(radius_search_padded(c, queries, supports, radius, {lengths, lengths}), ragged.offsets,
                   ragged.indices);
}

Values indexed(Context& c, View<const float> queries, View<const float> supports, double radius, int64_t cap,
               const Lengths& lengths) {
  const SearchIndex index(c, supports, {lengths, radius});
  return values_of(index.knn_search(c, queries, cap, lengths),
                   index.radius_search(c, queries, radius, cap, lengths));
}

}  // namespace

std::vector<Check> search_checks() {
  return {
      {"knn_search",
       Tolerance::exact,
       [](Context& c) { return values_of(knn_search(c, small_queries(), small_supports(), 2)); },
       {{0, 1, 2, 0}},
       [](Context& c, const Sample& s) {
         return values_of(knn_search(c, s.points, s.points, 16, {s.lengths, s.lengths}));
       }},
      {"radius_search, with no cap",
       Tolerance::exact,
       [](Context& c) { return uncapped(c, small_queries(), small_supports(), 1.25, {}); },
       {{0, 1, 2, -1}, {0, 2, 3}, {0, 1, 2}},
       [](Context& c, const Sample& s) {
         return uncapped(c, s.points, s.points, Sample::radius, s.lengths);
       }},
      {"SearchIndex",
       Tolerance::exact,
       [](Context& c) { return indexed(c, small_queries(), small_supports(), 1.25, 2, {}); },
       {{0, 1, 2, 0}, {0, 1, 2, -1}},
       [](Context& c, const Sample& s) {
         return indexed(c, s.points, s.points, Sample::radius, 12, s.lengths);
       }},
      {"farthest_point_sample",
       Tolerance::exact,
       [](Context& c) {
         return values_of(farthest_point_sample(c, on_x_axis({0, 1, 9, 4}), 3));
       },
       {{0, 2, 3}},
       [](Context& c, const Sample& s) {
         return values_of(farthest_point_sample(c, s.points, 40, {s.lengths}));
       }},
  };
}

}  // namespace kpconv::checks
