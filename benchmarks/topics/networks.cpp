/// The standard network's forward pass.

#include <fmt/format.h>

#include "peers.hpp"
#include "topics.hpp"

namespace kpconv::bench {
namespace {

Work forward(Context& context, const Model& model, const Array<float>& cloud) {
  return ours(context, cloud.rows(),
              [&context, &model, points = on_device(context, cloud),
               features = on_device(context, ones(cloud.rows())),
               out = room_for<float>(context, cloud.rows(), std::ssize(model.info().classes))] {
                model.forward(context, *points, *features, {}, *out);
              });
}

void add_timings(Suite& suite, const Workload& w) {
  for (const std::string width : {"narrow", "wide"}) {
    const std::string work = w.name + "/" + width;
    add_with_one_thread(suite, work, [&, width](Context& context) {
      return forward(context, suite.model(w, width), w.crop);
    });
    add(work + "/fast", [&, width] { return forward(suite.fast, suite.model(w, width), w.crop); });
    add(work + "/floor", [&, width] {
      return floor_of(suite.context, Floor::products_of(suite.one_thread, suite.network(w, width), w.crop));
    });
    add(work + "/whole", [&, width] { return forward(suite.context, suite.model(w, width), w.whole); });
  }
  const auto narrow = [&](const Array<float>& cloud) {
    return forward(suite.context, suite.model(w, "narrow"), cloud);
  };
  add_ten_times(w.name + "/narrow", w.crop, narrow);
  add_awkward(w, "narrow", narrow);
  for (const int64_t points : {1000, 10000})
    add(fmt::format("{}/narrow/{}", w.name, points), [=, &w] { return narrow(crop_of(w.whole, points)); });
}

void add_exports(Suite& suite, const Workload& w, Exports& exports) {
  for (const std::string width : {"narrow", "wide"}) {
    const Model& model = suite.model(w, width);
    exports[width + "_out"] = tensor_of(model.forward(suite.context, w.crop, ones(crop_size)));
    exports[width + "_fast"] = tensor_of(model.forward(suite.fast, w.crop, ones(crop_size)));
  }
}

const Registered topic({"networks", add_timings, add_exports});

}  // namespace
}  // namespace kpconv::bench
