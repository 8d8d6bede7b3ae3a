/// The rigid convolution.

#include <fmt/format.h>

#include "peers.hpp"
#include "topics.hpp"

namespace kpconv::bench {
namespace {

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

void add_timings(Suite& suite, const Workload& w) {
  for (const int64_t channels : {32, 128}) {
    const std::string work = fmt::format("{}/conv{}", w.name, channels);
    add_with_one_thread(suite, work, [&, channels](Context& context) {
      return convolution(context, w, suite.layer(w, channels));
    });
    add(work + "/floor", [&, channels] {
      return floor_of(suite.context, {{crop_size, kernel_size * channels, channels}});
    });
  }
}

void add_exports(Suite& suite, const Workload& w, Exports& exports) {
  for (const int64_t channels : {32, 128}) {
    const Layer& layer = suite.layer(w, channels);
    const std::string prefix = fmt::format("conv{}_", channels);
    exports[prefix + "table"] = tensor_of(layer.table);
    exports[prefix + "features"] = tensor_of(layer.features);
    exports[prefix + "kernel_points"] = tensor_of(layer.kernel_points);
    exports[prefix + "weights"] = tensor_of(layer.weights);
    exports[prefix + "out"] = tensor_of(convolve(suite.context, w.crop, w.crop, layer.table, layer.features,
                                                 layer.kernel_points, layer.weights, w.extent()));
  }
}

const Registered topic({"rigid", add_timings, add_exports});

}  // namespace
}  // namespace kpconv::bench
