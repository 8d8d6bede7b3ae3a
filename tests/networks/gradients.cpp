#include <kpconv/convolutions.hpp>
#include <kpconv/gradients.hpp>
#include <kpconv/graph.hpp>

#include "net/file/safetensors.hpp"
#include "operators/devices.hpp"
#include "operators/matrices.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

Floats flat(const Array<float>& array) { return Eigen::Map<const Floats>(array.data(), array.size(), 1); }

void check_backward_example(const std::filesystem::path& folder) {
  const Example input(folder / "forward.safetensors");
  const SafetensorsFile expected(folder / "backward.safetensors");
  const Lengths limits = input.lengths("neighbor_limits");
  const Model model = Model::load(folder, {.neighbor_limits = {limits.begin(), limits.end()}});
  const std::vector<int32_t> labels = expected.integers("labels").values;
  on_every_device([&](Context& context) {
    const ModelGradients found =
        loss_gradients(context, model, view(input.floats("points")), view(input.floats("features")),
                       {labels.data(), std::ssize(labels), 1}, {input.lengths("lengths")});
    CHECK(std::abs(found.loss / expected.floats("out_loss").values[0] - 1) <= 1e-4);
    size_t compared = 0;
    for (const std::string& name : expected.names()) {
      if (!name.starts_with("grad.")) continue;
      INFO(name);
      const std::vector<float> values = expected.floats(name).values;
      const Eigen::Map<const Floats> wanted(values.data(), std::ssize(values), 1);
      const Floats gradient = flat(found.tensors.at(name.substr(5)));
      REQUIRE(gradient.size() == wanted.size());
      CHECK((gradient - wanted).cwiseAbs().maxCoeff<Eigen::PropagateNaN>() <=
            1e-3F * wanted.cwiseAbs().maxCoeff());
      ++compared;
    }
    CHECK(compared == found.tensors.size());
  });
}

/// The operators and the ways of joining them that the worked examples lack.
Model unusual_network(double slope) {
  unsigned seed = 0;
  Graph graph({.cells = {0.2, 0.4}, .neighbor_limits = {8, 6}, .features = {{"1"}, {"a"}}});
  const auto random = [&](int64_t rows, int64_t cols) { return random_floats(rows, cols, 0.7F, ++seed); };
  const Array<float> kernel = make_kernel_points(5, 0.4);
  const GraphConvolution nearest{.neighborhood = {.nearest = true}, .extent = 0.5};
  const Floats positive = random(1, 4).array() + 1;

  auto x = graph.convolve(Graph::input, kernel, view(random(10, 4)), nearest);
  x = graph.leaky_relu(graph.group_norm(x, 2, view(random(1, 4)), view(random(1, 4))), slope, "fine");
  x = graph.convolve_depthwise(x, graph.linear(x, view(random(4, 10))), kernel, view(random(5, 4)), nearest);
  x = graph.batch_norm(graph.add(x, x),
                       {view(random(1, 4)), view(random(1, 4)), view(random(1, 4)), view(positive)});
  const auto coarse = graph.convolve_depthwise(graph.cell_pool(x), "", kernel, view(random(5, 4)), nearest);
  x = graph.linear(graph.concat(graph.cell_upsample(coarse), x), view(random(8, 3)));
  x = graph.concat(graph.leaky_relu(x, slope), graph.concat(Graph::input, graph.nearest_upsample(coarse)),
                   "wide");
  graph.global_average(x, "mean");
  return graph.model({"fine", "wide", "mean"});
}

}  // namespace

TEST_CASE("gradients: rigid", "[large]") { check_backward_example(golden_file("networks/rigid")); }
TEST_CASE("gradients: mixed", "[large]") { check_backward_example(golden_file("networks/mixed")); }
TEST_CASE("gradients: deformable_modulated", "[large]") {
  check_backward_example(golden_file("networks/deformable_modulated"));
}

TEST_CASE("gradients: a graph's match the differences of its forward pass", "[large]") {
  const Model model = unusual_network(0.8);
  const Floats points = random_floats(60, 3, 0.5F, 101);
  const Floats features = random_floats(60, 2, 1, 102);
  const Lengths lengths{25, 35};
  const std::map<std::string, Floats> seeds{{"fine", random_floats(60, 4, 1, 103)},
                                            {"wide", random_floats(60, 9, 1, 104)},
                                            {"mean", random_floats(2, 9, 9, 105)}};
  std::map<std::string, View<const float>> views;
  for (const auto& [name, seed] : seeds) views[name] = view(seed);

  Context cpu("cpu");
  const auto loss = [&](const Network& network, const Floats& input) {
    double sum = 0;
    for (const LayerOutput& out :
         make_model(std::make_shared<Network>(network)).compute(cpu, view(points), view(input), lengths)) {
      sum += as_eigen(out.features).cast<double>().cwiseProduct(seeds.at(out.name).cast<double>()).sum();
    }
    return sum;
  };
  on_every_backend([&](Context& context) {
    const ModelGradients found =
        layer_gradients(context, model, view(points), view(features), views, {lengths, false});
    // Along the gradient the slope is its length, and float32 differences are exact enough to show that.
    const auto check_slope = [&](const Floats& gradient, const auto& loss_after) {
      const Floats step = 1e-3F * gradient.normalized();
      CHECK(std::abs((loss_after(step) - loss_after(-step)) / 2e-3 / gradient.norm() - 1) < 0.01);
    };
    check_slope(as_eigen(found.features),
                [&](const Floats& step) { return loss(*network_of(model), features + step); });
    CHECK(found.tensors.size() == 9);
    for (const auto& entry : found.tensors) {
      INFO(entry.first);
      check_slope(flat(entry.second), [&](const Floats& step) {
        Network moved = *network_of(model);
        Eigen::Map<Floats>(moved.tensors.at(entry.first).values.data(), step.size(), 1) += step;
        return loss(moved, features);
      });
    }
  });
}

TEST_CASE("gradients: the same bits on any number of threads", "[large]") {
  const Model model = Model::load(golden_file("networks/mixed"), {.neighbor_limits = {20, 20, 20}});
  const Floats points = random_floats(6000, 3, static_cast<float>(10 * model.info().cell), 1);
  const Floats features = Floats::Ones(6000, 1);
  const Ints labels = (points.col(2).array() > 0).cast<int32_t>();
  std::optional<ModelGradients> first;
  on_several_thread_counts([&](Context& context) {
    ModelGradients found = loss_gradients(context, model, view(points), view(features), view(labels));
    if (!first) {
      first = std::move(found);
      return;
    }
    CHECK(found.loss == first->loss);
    for (const auto& [name, gradient] : first->tensors)
      check_equal(flat(found.tensors.at(name)), flat(gradient));
  });
}

TEST_CASE("gradients: one point goes through five levels", "[large]") {
  const Model model =
      Model::load(shared_file(shared_file("models/als_small")), {.neighbor_limits = {25, 37, 47, 44, 33}});
  on_every_backend([&](Context& context) {
    const ModelGradients found =
        loss_gradients(context, model, view(on_x_axis({0})), view(column({1})), view(table({{1}})));
    CHECK(found.loss > 0);
    for (const auto& [name, gradient] : found.tensors) CHECK(flat(gradient).allFinite());
  });
}

TEST_CASE("gradients: wrong labels and layers are refused") {
  Context context("cpu");
  const Floats points = on_x_axis({0, 1});
  const Floats features = Floats::Ones(2, 2);
  const Model backbone = unusual_network(0.1);
  check_error(ErrorCode::model_mismatch, {"no logits"}, [&] {
    loss_gradients(context, backbone, view(points), view(features), view(table({{0}, {0}})));
  });
  check_error(ErrorCode::invalid_argument, {"'coarse'"}, [&] {
    layer_gradients(context, backbone, view(points), view(features), {{"coarse", view(features)}});
  });
  check_error(ErrorCode::invalid_argument, {"'fine'"}, [&] {
    layer_gradients(context, backbone, view(points), view(features), {{"fine", view(features)}});
  });

  Graph graph({.task = Task::segmentation,
               .cells = {1},
               .neighbor_limits = {1},
               .features = {{"a"}, {"b"}},
               .classes = {{2}, {6}},
               .input_radius = 9});
  graph.linear(Graph::input, view(features));
  check_error(ErrorCode::invalid_argument, {"row 1", "is 6"}, [&] {
    loss_gradients(context, graph.model(), view(points), view(features), view(table({{-1}, {6}})));
  });
  const double loss =
      loss_gradients(context, graph.model(), view(points), view(features), view(table({{-1}, {1}}))).loss;
  CHECK(std::abs(loss - std::log(2)) < 1e-6);
}

}  // namespace kpconv::test
