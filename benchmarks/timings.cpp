#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <thread>

#include "core/context_state.hpp"
#include "core/fail.hpp"
#include "peers.hpp"
#include "suite.hpp"

namespace kpconv::bench {
namespace {

struct Work {
  std::function<void()> run;
  int64_t points = 0;
  double flops = 0;
};

/// `prepare` runs once, outside the timing.
void add(const std::string& name, const std::function<Work()>& prepare) {
  const auto work = std::make_shared<Work>();
  const auto time = [=](benchmark::State& state) {
    if (!work->run) *work = prepare();
    // The threads of the library before this one spin for a while.
    static std::string previous;
    if (std::exchange(previous, name) != name) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      work->run();
    }
    for ([[maybe_unused]] auto iteration : state) work->run();
    if (work->points > 0) state.counters["points"] = static_cast<double>(work->points);
    if (work->flops > 0)
      state.counters["FLOP/s"] = {work->flops, benchmark::Counter::kIsIterationInvariantRate};
  };
  benchmark::RegisterBenchmark(name.c_str(), time)->UseRealTime()->Unit(benchmark::kMillisecond);
}

template <class T>
std::shared_ptr<Array<T>> on_device(Context& context, const Array<T>& array) {
  return std::make_shared<Array<T>>(context.to_device(array.view()));
}

template <class T>
std::shared_ptr<Array<T>> room_for(Context& context, int64_t rows, int64_t cols) {
  return std::make_shared<Array<T>>(context.allocate<T>(rows, cols));
}

/// Our own work has its arrays on the device, and waits for the result.
Work ours(Context& context, int64_t points, const std::function<void()>& run) {
  return {[=, &context] {
            run();
            context.synchronize();
          },
          points};
}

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

Work convolution(Context& context, const Workload& w, const Layer& layer) {
  return ours(context, crop_size,
              [&context, &w, points = on_device(context, w.crop), table = on_device(context, layer.table),
               features = on_device(context, layer.features),
               kernel = on_device(context, layer.kernel_points), weights = on_device(context, layer.weights),
               out = room_for<float>(context, crop_size, layer.weights.cols())] {
                convolve(context, *points, *points, *table, *features, *kernel, *weights, w.extent(), {},
                         *out);
              });
}

Work forward(Context& context, const Model& model, const Array<float>& cloud) {
  return ours(context, cloud.rows(),
              [&context, &model, points = on_device(context, cloud),
               features = on_device(context, ones(cloud.rows())),
               out = room_for<float>(context, cloud.rows(), std::ssize(model.info().classes))] {
                model.forward(context, *points, *features, {}, *out);
              });
}

Work floor_of(const Suite& suite, std::vector<Floor::Product> products) {
  const auto floor = std::make_shared<Floor>(std::move(products), suite.context.threads());
  return {[floor] { floor->run(); }, 0, floor->flops()};
}

/// nanoflann leaves ties in any order, so rows are compared by their distances.
Work checked_nanoflann(Suite& suite, const Workload& w) {
  const auto table = std::make_shared<Array<int32_t>>(w.whole.rows(), w.limits[0]);
  const auto run = [table, &suite, &w] {
    nanoflann_search(suite.context.state().threads, w.whole, w.radius(), *table);
  };
  run();
  const Array<int32_t> own = radius_search(suite.context, w.whole, w.whole, w.radius(), w.limits[0]);
  const auto distance = [&](int64_t row, int32_t j) {
    if (j < 0) return w.radius();
    return std::hypot<double>(w.whole(j, 0) - w.whole(row, 0), w.whole(j, 1) - w.whole(row, 1),
                              w.whole(j, 2) - w.whole(row, 2));
  };
  for (int64_t i = 0; i < own.size(); ++i) {
    const int64_t row = i / own.cols();
    require(std::abs(distance(row, own.data()[i]) - distance(row, table->data()[i])) <= 1e-6 * w.radius(),
            "nanoflann disagrees on row {} of the {}", row, w.name);
  }
  return {run, w.whole.rows()};
}

/// The work that is also timed on one thread.
void register_main(Suite& suite, const Workload& w, Context& context, const std::string& who) {
  const auto name = [&](const std::string& work) { return fmt::format("{}/{}/{}", w.name, work, who); };
  add(name("subsample"), [&] { return subsampling(context, w.raw, w.cell); });
  add(name("search"), [&] { return search(context, w.whole, w); });
  for (const int64_t channels : {32, 128}) {
    add(name(fmt::format("conv{}", channels)),
        [&, channels] { return convolution(context, w, suite.layer(w, channels)); });
  }
  for (const std::string width : {"narrow", "wide"}) {
    add(name(width), [&, width] { return forward(context, suite.model(w, width), w.crop); });
  }
}

void register_peers(Suite& suite, const Workload& w) {
  add(w.name + "/search/nanoflann", [&] { return checked_nanoflann(suite, w); });
  for (const int64_t channels : {32, 128}) {
    add(fmt::format("{}/conv{}/floor", w.name, channels), [&, channels] {
      return floor_of(suite, {{crop_size, kernel_size * channels, channels}});
    });
  }
  for (const std::string width : {"narrow", "wide"}) {
    add(fmt::format("{}/{}/floor", w.name, width), [&, width] {
      return floor_of(suite, Floor::products_of(suite.one_thread, suite.network(w, width), w.crop));
    });
  }
  add(w.name + "/linear32/floor", [&] { return floor_of(suite, {{crop_size, 32, 32}}); });
}

void register_small_operators(Suite& suite, const Workload& w) {
  using Operator =
      std::function<void(View<const float> features, View<const int32_t> table, View<float> out)>;
  Context& context = suite.context;
  const auto add_operator = [&](const std::string& work, int64_t rows, const Operator& run) {
    add(fmt::format("{}/{}/ours", w.name, work), [&, rows, run] {
      const Layer& layer = suite.layer(w, 32);
      return ours(
          context, crop_size,
          [run, features = on_device(context, layer.features), table = on_device(context, layer.table),
           out = room_for<float>(context, rows, 32)] { run(*features, *table, *out); });
    });
  };
  add_operator("linear32", crop_size,
               [&, weights = on_device(context, random_matrix(32, 32, 1))](auto x, auto, auto out) {
                 linear(context, x, *weights, {}, out);
               });
  add_operator("max_pool32", crop_size,
               [&](auto x, auto table, auto out) { max_pool(context, x, table, Padding::zero, out); });
  add_operator("upsample32", crop_size,
               [&](auto x, auto table, auto out) { nearest_upsample(context, x, table, out); });
  add_operator("average32", 1, [&](auto x, auto, auto out) { global_average(context, x, {}, out); });
}

void register_sizes(Suite& suite, const Workload& w) {
  Context& context = suite.context;
  add(w.name + "/subsample/tenfold", [&] { return subsampling(context, repeated(w.raw, 10), w.cell); });
  add(w.name + "/search/tenfold", [&] { return search(context, repeated(w.whole, 10), w); });
  add(w.name + "/narrow/tenfold",
      [&] { return forward(context, suite.model(w, "narrow"), repeated(w.crop, 10)); });
  for (const std::string width : {"narrow", "wide"}) {
    add(fmt::format("{}/{}/whole", w.name, width),
        [&, width] { return forward(context, suite.model(w, width), w.whole); });
  }
  for (const int64_t points : {1000, 10000}) {
    add(fmt::format("{}/narrow/{}", w.name, points),
        [&, points] { return forward(context, suite.model(w, "narrow"), crop_of(w.whole, points)); });
  }
}

void register_awkward(Suite& suite, const Workload& village) {
  Context& context = suite.context;
  for (const std::string kind : {"usual", "line", "plane", "duplicates", "outlier", "core"}) {
    add("awkward/subsample/" + kind,
        [&, kind] { return subsampling(context, awkward_cloud(kind, village), village.cell); });
    add("awkward/search/" + kind,
        [&, kind] { return search(context, awkward_cloud(kind, village), village); });
    add("awkward/narrow/" + kind,
        [&, kind] { return forward(context, suite.model(village, "narrow"), awkward_cloud(kind, village)); });
  }
}

}  // namespace

void register_timings(Suite& suite) {
  for (const Workload& workload : suite.workloads) {
    register_main(suite, workload, suite.context, "ours");
    register_peers(suite, workload);
    register_small_operators(suite, workload);
    register_main(suite, workload, suite.one_thread, "one_thread");
    register_sizes(suite, workload);
  }
  register_awkward(suite, suite.workloads.front());
}

}  // namespace kpconv::bench
