/// Grid subsampling and radius search.

#include "core/context_state.hpp"
#include "peers.hpp"
#include "topics.hpp"

namespace kpconv::bench {
namespace {

Work subsampling(Context& context, const Array<float>& cloud, double cell) {
  return ours(context, cloud.rows(),
              [=, &context, points = on_device(context, cloud)] { grid_subsample(context, *points, cell); });
}

Work search(Context& context, const Array<float>& cloud, const Workload& w) {
  const auto points = on_device(context, cloud);
  const auto table = room_for<int32_t>(context, cloud.rows(), w.limits[0]);
  return ours(context, cloud.rows(),
              [=, &context, &w] { radius_search(context, *points, *points, w.radius(), {}, *table); });
}

Work checked_nanoflann(Suite& suite, const Workload& w) {
  const auto table = std::make_shared<Array<int32_t>>(w.whole.rows(), w.limits[0]);
  const auto run = [table, &suite, &w] {
    nanoflann_search(state_of(suite.context).threads, w.whole, w.radius(), *table);
  };
  run();
  require_same_distances(w, radius_search(suite.context, w.whole, w.whole, w.radius(), w.limits[0]), *table);
  return {run, w.whole.rows()};
}

void add_timings(Suite& suite, const Workload& w) {
  const auto subsample_cloud = [&](const Array<float>& cloud) {
    return subsampling(suite.context, cloud, w.cell);
  };
  add_with_one_thread(suite, w.name + "/subsample",
                      [&](Context& context) { return subsampling(context, w.raw, w.cell); });
  add_ten_times(w.name + "/subsample", w.raw, subsample_cloud);
  add_awkward(w, "subsample", subsample_cloud);

  const auto search_cloud = [&](const Array<float>& cloud) { return search(suite.context, cloud, w); };
  add_with_one_thread(suite, w.name + "/search",
                      [&](Context& context) { return search(context, w.whole, w); });
  add(w.name + "/search/nanoflann", [&] { return checked_nanoflann(suite, w); });
  add_ten_times(w.name + "/search", w.whole, search_cloud);
  add_awkward(w, "search", search_cloud);
}

void add_exports(Suite& suite, const Workload& w, Exports& exports) {
  exports["raw"] = tensor_of(w.raw);
  exports["cells"] = tensor_of(grid_subsample(suite.context, w.raw, w.cell).points);
  exports["table"] = tensor_of(radius_search(suite.context, w.whole, w.whole, w.radius(), w.limits[0]));
}

const Registered topic({"clouds", add_timings, add_exports});

}  // namespace
}  // namespace kpconv::bench
