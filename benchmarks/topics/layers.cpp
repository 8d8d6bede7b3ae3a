/// The layers around the convolutions.

#include <fmt/format.h>

#include "peers.hpp"
#include "topics.hpp"

namespace kpconv::bench {
namespace {

void add_timings(Suite& suite, const Workload& w) {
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
  add(w.name + "/linear32/floor", [&] { return floor_of(context, {{crop_size, 32, 32}}); });
  add_operator("max_pool32", crop_size,
               [&](auto x, auto table, auto out) { max_pool(context, x, table, Padding::zero, out); });
  add_operator("upsample32", crop_size,
               [&](auto x, auto table, auto out) { nearest_upsample(context, x, table, out); });
  add_operator("average32", 1, [&](auto x, auto, auto out) { global_average(context, x, {}, out); });
}

const Registered topic({"layers", add_timings});

}  // namespace
}  // namespace kpconv::bench
