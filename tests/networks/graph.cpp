/// Graphs that a program builds, and reading their layers.

#include <kpconv/graph.hpp>

#include <algorithm>
#include <set>

#include "core/views.hpp"
#include "net/run/passes.hpp"
#include "networks/allocations.hpp"
#include "networks/worked_network.hpp"
#include "operators/devices.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

WorkedNetwork worked_network(const std::string& name) {
  return WorkedNetwork(golden_file("networks/" + name));
}

Graph::Layer add_copy(Graph& graph, const Network& network, const Node& node) {
  const auto tensor = [&](const char* role) {
    const Tensor& found = network.tensor(node, role);
    return view_of(found.values, found.shape.back());
  };
  const std::string& name = node.name;
  const std::string& x = network.nodes[node.inputs[0]].name;
  const std::string second = node.inputs.size() > 1 ? network.nodes[node.inputs[1]].name : "";
  const GraphConvolution options{
      {node.radius, node.nearest}, node.extent,         node.strided,      node.influence, node.aggregation,
      node.count_normalized,       node.repulse_extent, node.fitting_power};
  switch (node.op) {
    case Op::input:
      break;
    case Op::convolution:
      return graph.convolve(x, tensor("kernel_points"), tensor("weights"), options, name);
    case Op::deformable_convolution:
      return graph.convolve_deformable(x, second, tensor("kernel_points"), tensor("weights"), options, name);
    case Op::depthwise_convolution:
      return graph.convolve_depthwise(x, second, tensor("kernel_points"), tensor("weights"), options, name);
    case Op::linear: {
      const Tensor weights = transposed(network.tensor(node, "weight"));
      return graph.linear(x, view_of(weights.values, weights.shape[1]), name);
    }
    case Op::batch_norm:
      return graph.batch_norm(x,
                              {tensor("weight"), tensor("bias"), tensor("running_mean"),
                               tensor("running_var"), node.epsilon, node.momentum},
                              name);
    case Op::group_norm:
      return graph.group_norm(x, node.groups, tensor("weight"), tensor("bias"), node.epsilon, name);
    case Op::bias:
      return graph.bias(x, tensor("bias"), name);
    case Op::leaky_relu:
      return graph.leaky_relu(x, node.negative_slope, name);
    case Op::add:
      return graph.add(x, second, name);
    case Op::concat:
      return graph.concat(x, second, name);
    case Op::max_pool:
      return graph.max_pool(x, options.neighborhood, node.padding, name);
    case Op::cell_pool:
      return graph.cell_pool(x, name);
    case Op::upsample:
      return graph.nearest_upsample(x, name);
    case Op::cell_upsample:
      return graph.cell_upsample(x, name);
    case Op::global_average:
      return graph.global_average(x, name);
  }
  return {};
}

Model rebuilt(const Model& model) {
  const Network& network = *network_of(model);
  const ModelInfo& info = network.info;
  Graph graph(
      {info.task, network.cells, info.neighbor_limits, info.features, info.classes, info.input_radius});
  for (size_t index = 1; index < network.nodes.size(); ++index)
    add_copy(graph, network, network.nodes[index]);
  return graph.model(info.outputs);
}

Program program_of(const Model& model) {
  return compile(*network_of(model), {network_of(model)->last_node()});
}

/// Each cell's maximum of the input, copied back to its points.
Graph pooling_graph() {
  Graph graph({.cells = {0.5, 2}, .neighbor_limits = {2, 2}});
  graph.cell_upsample(graph.cell_pool(Graph::input, "pooled"), "spread");
  return graph;
}

}  // namespace

TEST_CASE("graph: the family built through the API, saved and loaded, gives the same bits", "[large]") {
  Context context("cpu");
  std::set<Op> ops;
  for (const char* name : {"classifier", "deformable_modulated", "kpconvx", "geotransformer_backbone"}) {
    CAPTURE(name);
    const WorkedNetwork worked = worked_network(name);
    for (const Node& node : network_of(worked.model)->nodes) ops.insert(node.op);
    const TemporaryFolder folder;
    rebuilt(worked.model).save(folder / "built");
    const Model loaded = Model::load(folder / "built");
    const auto expected = worked.compute(context, worked.model);
    const auto found = worked.compute(context, loaded);
    REQUIRE(found.size() == expected.size());
    for (size_t i = 0; i < found.size(); ++i)
      check_equal(as_eigen(found[i].features), Floats(as_eigen(expected[i].features)));
    CHECK(program_of(loaded).link_count == program_of(worked.model).link_count);
    const auto for_training = [](const Model& model) {
      std::vector<double> settings;
      for (const Node& node : network_of(model)->nodes)
        settings.insert(settings.end(), {node.momentum, node.repulse_extent, node.fitting_power});
      return settings;
    };
    CHECK(for_training(loaded) == for_training(worked.model));
  }
  CHECK(ops.size() == 16);
}

TEST_CASE("graph: reading every layer, which fuses nothing, gives the fused result", "[large]") {
  for (const char* name : {"mixed", "kpconvd", "kpconvx", "geotransformer_backbone"}) {
    CAPTURE(name);
    const WorkedNetwork worked = worked_network(name);
    std::vector<std::string> names;
    for (const LayerInfo& layer : worked.model.layers()) names.push_back(layer.name);
    on_every_backend([&](Context& context) {
      const auto all = worked.compute(context, worked.model, names);
      check_equal(as_eigen(all.front().features), worked.features);
      // An early layer must survive the steps that would have overwritten it.
      for (const size_t index : {size_t{2}, names.size() / 2, names.size() - 1}) {
        check_close(as_eigen(worked.compute(context, worked.model, {names[index]})[0].features),
                    Floats(as_eigen(all[index].features)));
      }
    });
  }
}

TEST_CASE("graph: the family's norms, sums and activations take no steps of their own", "[large]") {
  const auto count = [](const Program& program, Step::Kind kind) {
    return std::ranges::count(program.steps, kind, &Step::kind);
  };
  const Program kpconvd = program_of(worked_network("kpconvd").model);
  CHECK(count(kpconvd, Step::Kind::normalize) == 0);
  CHECK(count(kpconvd, Step::Kind::gather) == 0);
  CHECK(count(kpconvd, Step::Kind::depthwise) == 8);
  CHECK(kpconvd.link_count == 3);
  CHECK(count(program_of(worked_network("deformable_modulated").model), Step::Kind::normalize) == 0);

  const Model backbone = worked_network("geotransformer_backbone").model;
  const Program program = program_of(backbone);
  CHECK(count(program, Step::Kind::normalize) ==
        std::ranges::count(network_of(backbone)->nodes, Op::group_norm, &Node::op));
  CHECK(count(program, Step::Kind::gather) == 0);
  for (const Step& step : program.steps)
    CHECK((step.kind != Step::Kind::normalize || step.overwritten != unset));
}

TEST_CASE("graph: a warm pass of the family allocates nothing", "[large]") {
  for (const char* name : {"deformable_modulated", "kpconvx"}) {
    CAPTURE(name);
    const WorkedNetwork worked = worked_network(name);
    Floats logits = worked.example.floats("out_logits");
    Context context("cpu");
    const auto run = [&] {
      worked.model.forward(context, view(worked.points), view(worked.features), worked.lengths,
                           output(logits));
    };
    run();
    const int64_t when_warm = allocation_count();
    for (int pass = 0; pass < 3; ++pass) run();
    CHECK(allocation_count() - when_warm == 0);
  }
}

TEST_CASE("graph: the family takes one point or none or a NaN", "[large]") {
  for (const char* name : {"deformable_modulated", "kpconvx", "geotransformer_backbone"}) {
    CAPTURE(name);
    const Model model = worked_network(name).model;
    on_every_backend([&](Context& context) {
      for (const Floats& points : {Floats(0, 3), on_x_axis({3}), on_x_axis({NAN}), on_x_axis({NAN, 3})}) {
        const Floats features = Floats::Ones(points.rows(), std::ssize(model.info().features));
        for (const LayerOutput& output :
             model.compute(context, view(points), view(features), {0, points.rows()})) {
          CHECK(output.lengths == Lengths{0, output.features.rows()});
          CHECK(as_eigen(output.features).allFinite());
        }
      }
    });
  }
}

TEST_CASE("graph: an output comes with its level's points and lengths") {
  Graph graph = pooling_graph();
  const auto mean = graph.global_average("spread");
  const Model model = graph.model({"pooled", mean});
  const Floats points = on_x_axis({0, 1.5, 2.5, 7, 1});
  const Floats features = column({-3, -1, 4, 6, 9});
  on_every_device([&](Context& context) {
    const auto outputs = model.compute(context, view(points), view(features), {4, 0, 1});
    REQUIRE(outputs.size() == 2);
    CHECK(outputs[0].name == "pooled");
    check_equal(as_eigen(outputs[0].features), column({-1, 4, 6, 9}));
    check_equal(as_eigen(outputs[0].points), on_x_axis({0.75, 2.5, 7, 1}));
    CHECK(outputs[0].lengths == Lengths{3, 0, 1});
    check_equal(as_eigen(outputs[1].features), column({2, 0, 9}));
    CHECK(outputs[1].points.size() == 0);
    CHECK(outputs[1].lengths == Lengths{1, 1, 1});

    // The point at 1.9 is nearer to the next cell's point than to its own.
    const auto moved = context.to_device(view(on_x_axis({0, 1.9F, 2.1F, 7, 1})));
    const auto spread = model.compute(context, moved, view(features), {4, 0, 1}, {"spread"});
    CHECK(spread[0].features.memory() == moved.memory());
    check_equal(as_eigen(context.to_host(spread[0].features.view())), column({-1, -1, 4, 6, 9}));
  });
}

TEST_CASE("graph: a nearest neighbourhood reaches any distance, and keeps its size") {
  Graph graph({.cells = {0.5, 2}, .neighbor_limits = {2, 7}});
  graph.max_pool(Graph::input, {.nearest = true}, Padding::ignored);
  const Model model = graph.model();
  on_every_device([&](Context& context) {
    const auto outputs = model.compute(context, view(on_x_axis({0, 100, 300})), view(column({1, 2, -5})));
    check_equal(as_eigen(outputs[0].features), column({2, 2, 2}));
  });
  Context context("cpu");
  const Doubles points = random_floats(200, 3, 1, 1).cast<double>();
  CHECK(model.calibrate(context, Cloud(view(points))).info().neighbor_limits[0] == 2);
}

TEST_CASE("graph: one that was moved from is refused, and its model is never empty") {
  Graph graph = pooling_graph();
  Model model = graph.model();
  const Graph other_graph = std::move(graph);
  // NOLINTBEGIN(bugprone-use-after-move, clang-analyzer-cplusplus.Move, performance-move-const-arg)
  const Model other_model = std::move(model);
  check_error(ErrorCode::invalid_argument, {"moved from"}, [&] { graph.model(); });
  CHECK(model.cells() == other_model.cells());
  // NOLINTEND(bugprone-use-after-move, clang-analyzer-cplusplus.Move, performance-move-const-arg)
}

TEST_CASE("graph: what does not fit is refused by name") {
  const Floats kernel = random_floats(2, 3, 1, 1);
  const Floats ones = Floats::Ones(1, 1);
  const GraphConvolution near{.neighborhood = {1}, .extent = 1};
  const auto weights = [](int64_t rows, int64_t cols) { return Floats(Floats::Ones(rows, cols)); };
  const auto at_once = [&](std::initializer_list<std::string> parts, const std::function<void(Graph&)>& add) {
    Graph graph = pooling_graph();
    check_error(ErrorCode::invalid_argument, parts, [&] { add(graph); });
    CHECK(graph.model().layers().size() == 3);
  };
  at_once({"'absent'"}, [](Graph& g) { g.add("spread", "absent"); });
  at_once({"'pooled' already"}, [](Graph& g) { g.leaky_relu("spread", 0.1, "pooled"); });
  at_once({"'c.weights'", "3 rows"},
          [&](Graph& g) { g.convolve("spread", view(kernel), view(weights(3, 1)), near, "c"); });
  at_once({"'b.bias'", "[2, 3]"}, [&](Graph& g) { g.bias("spread", view(kernel), "b"); });
  at_once({"'n.running_mean'", "empty"}, [&](Graph& g) {
    g.batch_norm("spread", {view(ones), view(ones)}, "n");
  });
  at_once({"host memory"}, [&](Graph& g) { g.linear("spread", {ones.data(), 1, 1, Memory::device}); });

  const auto at_the_end = [&](std::initializer_list<std::string> parts,
                              const std::function<void(Graph&)>& add) {
    Graph graph = pooling_graph();
    add(graph);
    check_error(ErrorCode::invalid_argument, parts, [&] { graph.model(); });
  };
  at_the_end({"'l.weight'", "1 channels"}, [&](Graph& g) { g.linear("spread", view(kernel), "l"); });
  at_the_end({"nothing reads", "'spread'"}, [](Graph& g) { g.leaky_relu("pooled"); });
  at_the_end({"'n'", "2 groups"},
             [&](Graph& g) { g.group_norm("spread", 2, view(ones), view(ones), 1e-5, "n"); });
  at_the_end({"3 or 4 offsets"}, [&](Graph& g) {
    g.convolve_deformable("spread", "spread", view(kernel), view(weights(2, 1)), near);
  });
  at_the_end({"second input of node 'd'"}, [&](Graph& g) {
    g.convolve_deformable("spread", g.linear("pooled", view(weights(1, 6))), view(kernel),
                          view(weights(2, 1)), near, "d");
  });
  for (const int64_t channels : {1, 3, 4}) {
    at_the_end({"attention of node 'd'"}, [&](Graph& g) {
      g.convolve_depthwise("spread", g.linear("spread", view(weights(1, channels))), view(kernel),
                           view(weights(2, 1)), near, "d");
    });
  }
  at_the_end({"only a rigid"}, [&](Graph& g) {
    g.convolve_depthwise("spread", "", view(kernel), view(weights(2, 1)),
                         {.neighborhood = {1}, .extent = 1, .count_normalized = true});
  });

  check_error(ErrorCode::invalid_argument, {"output 'absent'"}, [] { pooling_graph().model({"absent"}); });
  Graph no_limits({.cells = {1, 2}});
  no_limits.max_pool(Graph::input, {.nearest = true});
  check_error(ErrorCode::invalid_argument, {"needs neighbour limits"}, [&] { no_limits.model(); });

  Context context("cpu");
  const Model backbone = pooling_graph().model();
  const Floats point = on_x_axis({0});
  check_error(ErrorCode::invalid_argument, {"'absent'"},
              [&] { backbone.compute(context, view(point), view(ones), {}, {"absent"}); });
  check_error(ErrorCode::model_mismatch, {"no logits"},
              [&] { backbone.forward(context, view(point), view(ones)); });
  check_error(ErrorCode::model_mismatch, {"backbone"},
              [&] { backbone.segment(context, view(Doubles(Doubles::Zero(1, 3)))); });
}

}  // namespace kpconv::test
