/// The rigid convolution's gradients, the deformable convolution, KPConvD and KPConvX.

#include <fmt/format.h>

#include <algorithm>

#include <kpconv/convolutions.hpp>
#include <kpconv/search.hpp>

#include "core/context_state.hpp"
#include "topics.hpp"

namespace kpconv::bench {
namespace {

/// As in the published models. Lengths are in cells.
constexpr double deformable_radius = 5;
constexpr double depthwise_radius = 2.1;
constexpr int64_t depthwise_neighbors = 16;
constexpr int64_t depthwise_channels = 64;
constexpr int64_t attention_entries = 8;

/// A layer on the crop, with its inputs and results on the device and by name.
class Case {
 public:
  Case(Context& context, const Workload& w, const Array<int32_t>& neighbors)
      : points(context.to_device(w.crop.view())),
        table(context.to_device(neighbors.view())),
        context_(context) {}

  View<const float> input(const std::string& name, const Array<float>& values) {
    return arrays_[name] = context_.to_device(values.view());
  }
  View<float> result(const std::string& name, int64_t rows, int64_t cols) {
    return arrays_[name] = context_.allocate<float>(rows, cols);
  }

  void export_to(Exports& exports, const std::string& prefix) {
    run();
    exports[prefix + "table"] = tensor_of(context_.to_host(table.view()));
    for (auto& [name, array] : arrays_) exports[prefix + name] = tensor_of(context_.to_host(array.view()));
  }

  Array<float> points;
  Array<int32_t> table;
  std::function<void()> run;

 private:
  Context& context_;
  std::map<std::string, Array<float>> arrays_;
};

using MakeCase = std::function<std::shared_ptr<Case>(Suite&, const Workload&)>;

std::shared_ptr<Case> training(Suite& suite, const Workload& w, int64_t channels) {
  const Layer& layer = suite.layer(w, channels);
  auto c = std::make_shared<Case>(suite.context, w, layer.table);
  const auto x = c->input("features", layer.features);
  const auto kernel = c->input("kernel_points", layer.kernel_points);
  const auto weights = c->input("weights", layer.weights);
  const auto gradient = c->input("gradient", random_matrix(crop_size, channels, 1));
  const auto out = c->result("out", crop_size, channels);
  const LayerGradients gradients{c->result("by_features", x.rows, x.cols),
                                 c->result("by_weights", weights.rows, weights.cols)};
  c->run = [=, &context = suite.context, &w, &points = c->points, &table = c->table] {
    convolve(context, points, points, table, x, kernel, weights, w.extent(), {}, out);
    convolve_backward(context, points, points, table, x, kernel, weights, w.extent(), {}, gradient,
                      gradients);
  };
  return c;
}

/// As wide as nine rows in ten need.
Array<int32_t> deformable_table(Context& context, const Workload& w) {
  const int64_t starts[] = {0, crop_size};
  const auto radius = static_cast<float>(deformable_radius * w.cell);
  Array<int32_t> counts(crop_size, 1);
  state_of(context).backend().search->count_neighbors({{{w.crop, starts}, {w.crop, starts}, radius}, counts});
  std::sort(counts.begin(), counts.end());
  return radius_search(context, w.crop, w.crop, radius, counts(crop_size * 9 / 10));
}

std::shared_ptr<Case> deformable(Suite& suite, const Workload& w) {
  constexpr int64_t channels = 32;
  const Layer& layer = suite.layer(w, channels);
  auto c = std::make_shared<Case>(suite.context, w, deformable_table(suite.one_thread, w));
  const auto x = c->input("features", layer.features);
  const auto kernel = c->input("kernel_points", layer.kernel_points);
  const auto weights = c->input("weights", layer.weights);
  // These move a kernel point by about half the extent.
  const auto offset_weights =
      c->input("offset_weights", random_matrix(kernel_size * channels, 3 * kernel_size, 0.1F));
  const auto offset_bias = c->input("offset_bias", random_matrix(1, 3 * kernel_size, 0.1F));
  const auto offsets = c->result("offsets", crop_size, 3 * kernel_size);
  const auto out = c->result("out", crop_size, channels);
  c->run = [=, &context = suite.context, &w, &points = c->points, &table = c->table] {
    convolve(context, points, points, table, x, kernel, offset_weights, w.extent(), {.bias = offset_bias},
             offsets);
    convolve_deformable(context, points, points, table, x, kernel, weights, offsets, w.extent(), {}, out);
  };
  return c;
}

/// Returns what fills `attention` from the features: two linear layers and a group norm, as a network has
/// them.
std::function<void()> attention_of(Backend& backend, Case& c, View<const float> x, int64_t kernel_points,
                                   View<float> attention) {
  const auto first = c.input("first", random_matrix(x.cols, x.cols, 0.2F));
  const auto first_bias = c.input("first_bias", random_matrix(1, x.cols, 0.2F));
  const auto second = c.input("second", random_matrix(x.cols, attention.cols, 0.2F));
  const auto scale = c.input("scale", random_matrix(1, attention.cols, 1));
  const auto shift = c.input("shift", random_matrix(1, attention.cols, 1));
  const auto hidden = c.result("hidden", x.rows, x.cols);
  const auto moments = c.result("moments", 2, kernel_points);
  return [=, &backend] {
    backend.gemm->linear(
        {x, backend.gemm->pack_weights({first, 1}), {.bias = first_bias, .negative_slope = 0.1F}, hidden});
    backend.gemm->linear({hidden, backend.gemm->pack_weights({second, 1}), {}, attention});
    backend.norms->measure_groups({attention, moments});
    backend.norms->normalize({{attention, moments, true, 1e-5F, scale, shift}, attention});
  };
}

std::shared_ptr<Case> depthwise(Suite& suite, const Workload& w, bool attentive) {
  auto c = std::make_shared<Case>(suite.context, w,
                                  knn_search(suite.context, w.crop, w.crop, depthwise_neighbors));
  const double extent = depthwise_radius * w.cell;
  const auto x = c->input("features", random_matrix(crop_size, depthwise_channels, 1));
  const auto kernel = c->input("kernel_points", make_shell_kernel_points({1, 14, 28}, extent));
  const auto weights = c->input("weights", random_matrix(kernel.rows, x.cols, 1));
  const auto out = c->result("out", crop_size, x.cols);
  View<float> attention;
  std::function<void()> attend = [] {};
  if (attentive) {
    attention = c->result("attention", crop_size, kernel.rows * attention_entries);
    attend = attention_of(state_of(suite.context).backend(), *c, x, kernel.rows, attention);
  }
  c->run = [=, &context = suite.context, &points = c->points, &table = c->table] {
    attend();
    convolve_depthwise(context, points, points, table, x, kernel, weights, extent, {.attention = attention},
                       out);
  };
  return c;
}

MakeCase training_at(int64_t channels) {
  return [channels](Suite& suite, const Workload& w) { return training(suite, w, channels); };
}

/// Those that have a peer.
std::map<std::string, MakeCase> compared_cases() {
  return {{"train32", training_at(32)},
          {"train128", training_at(128)},
          {"deformable32", deformable},
          {"kpconvd64", [](Suite& suite, const Workload& w) { return depthwise(suite, w, false); }},
          {"kpconvx64", [](Suite& suite, const Workload& w) { return depthwise(suite, w, true); }}};
}

void add_timings(Suite& suite, const Workload& w) {
  std::map<std::string, MakeCase> cases = compared_cases();
  for (const int64_t channels : {8, 16}) cases[fmt::format("train{}", channels)] = training_at(channels);
  for (const auto& named : cases) {
    add(fmt::format("{}/{}/ours", w.name, named.first), [&suite, &w, make = named.second] {
      return ours(suite.context, crop_size, [c = make(suite, w)] { c->run(); });
    });
  }
}

void add_exports(Suite& suite, const Workload& w, Exports& exports) {
  for (const auto& [name, make] : compared_cases()) make(suite, w)->export_to(exports, name + "_");
}

const Registered topic({"family", add_timings, add_exports});

}  // namespace
}  // namespace kpconv::bench
