/// Nearest neighbours, uncapped search and farthest points.

#include <kpconv/search.hpp>

#include "core/context_state.hpp"
#include "peers.hpp"
#include "topics.hpp"

namespace kpconv::bench {
namespace {

constexpr int64_t neighbors = 16;
constexpr int64_t sampled_points = 50'000;
constexpr int64_t samples = 4096;

Work nearest(Context& context, const Array<float>& cloud) {
  const auto points = on_device(context, cloud);
  const auto table = room_for<int32_t>(context, cloud.rows(), neighbors);
  return ours(context, cloud.rows(), [=, &context] { knn_search(context, *points, *points, {}, *table); });
}

Work checked_nanoflann(Suite& suite, const Workload& w) {
  const auto table = std::make_shared<Array<int32_t>>(w.whole.rows(), neighbors);
  const auto run = [table, &suite, &w] {
    nanoflann_nearest(state_of(suite.context).threads, w.whole, *table);
  };
  run();
  require_same_distances(w, knn_search(suite.context, w.whole, w.whole, neighbors), *table);
  return {run, w.whole.rows()};
}

Work ragged(Context& context, const Workload& w, NeighborOrder order) {
  return ours(context, w.whole.rows(), [=, &context, &w, points = on_device(context, w.whole)] {
    radius_search_ragged(context, *points, *points, w.radius(), {}, order);
  });
}

Work farthest(Context& context, const Workload& w) {
  const auto points = on_device(context, crop_of(w.whole, sampled_points));
  return ours(context, sampled_points, [=, &context] { farthest_point_sample(context, *points, samples); });
}

void add_timings(Suite& suite, const Workload& w) {
  add_with_one_thread(suite, w.name + "/nearest",
                      [&](Context& context) { return nearest(context, w.whole); });
  add(w.name + "/nearest/nanoflann", [&] { return checked_nanoflann(suite, w); });
  add_awkward(w, "nearest", [&](const Array<float>& cloud) { return nearest(suite.context, cloud); });
  add(w.name + "/ragged/ours", [&] { return ragged(suite.context, w, NeighborOrder::nearest_first); });
  add(w.name + "/ragged/unsorted", [&] { return ragged(suite.context, w, NeighborOrder::unsorted); });
  add(w.name + "/farthest/ours", [&] { return farthest(suite.context, w); });
}

void add_exports(Suite& suite, const Workload& w, Exports& exports) {
  const Array<float> points = crop_of(w.whole, sampled_points);
  exports["points"] = tensor_of(points);
  exports["samples"] = tensor_of(farthest_point_sample(suite.context, points, samples));
}

const Registered topic({"search", add_timings, add_exports});

}  // namespace
}  // namespace kpconv::bench
