#include <kpconv/model.hpp>

#include "net/run/checked_batch.hpp"
#include "net/run/executor.hpp"

namespace kpconv {
namespace {

std::vector<int> nodes_named(const Network& network, const std::vector<std::string>& names) {
  std::vector<int> nodes;
  for (const std::string& name : names.empty() ? network.info.outputs : names)
    nodes.push_back(layer_named(network, name));
  if (names.empty() && network.info.task != Task::features) {
    nodes.push_back(network.last_node());
  }
  return nodes;
}

}  // namespace

Model::Model(std::shared_ptr<const Network> network) : network_(std::move(network)) {}

const ModelInfo& Model::info() const { return network_->info; }

std::vector<double> Model::cells() const { return network_->cells; }

std::vector<LayerInfo> Model::layers() const {
  std::vector<LayerInfo> layers;
  for (const Node& node : network_->nodes) {
    const NodeShape shape = network_->shapes[layers.size()];
    layers.push_back({node.name, shape.level, shape.channels});
  }
  return layers;
}

void Model::forward(Context& context, View<const float> points, View<const float> features,
                    const Lengths& lengths, View<float> out) const try {
  detail::ContextState& state = state_of(context);
  check_matrix(state.backend(), out, "the output", logit_rows(info(), points.rows, lengths),
               std::ssize(info().classes));
  const CheckedBatch input(state, *network_, points, features, lengths);
  write_output(state.backend(), out, [&](View<float> logits) {
    Executor::of(state, network_).run(input.batch(), input.features(), input.limits(), logits);
  });
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory in a pass over {} points", points.rows);
}

Array<float> Model::forward(Context& context, View<const float> points, View<const float> features,
                            const Lengths& lengths) const {
  auto logits = make_result<float>(context, points.memory, logit_rows(info(), points.rows, lengths),
                                   std::ssize(info().classes));
  forward(context, points, features, lengths, logits);
  return logits;
}

std::vector<LayerOutput> Model::compute(Context& context, View<const float> points,
                                        View<const float> features, const Lengths& lengths,
                                        const std::vector<std::string>& names) const try {
  detail::ContextState& state = state_of(context);
  const std::vector<int> nodes = nodes_named(*network_, names);
  const CheckedBatch input(state, *network_, points, features, lengths);
  const auto copy_of = [&](View<const float> from) { return copy_for_caller(context, points.memory, from); };
  std::vector<LayerOutput> outputs;
  const Executor::Reader read = [&](int node, View<const float> value, const Geometry& geometry) {
    LayerOutput output{network_->nodes[node].name, copy_of(value), {}, Lengths(input.batch().clouds(), 1)};
    if (network_->shapes[node].level != per_cloud) {
      const Batch level = geometry.level(network_->shapes[node].level);
      output.points = copy_of(level.points);
      for (int64_t b = 0; b < level.clouds(); ++b) output.lengths[b] = level.starts[b + 1] - level.starts[b];
    }
    outputs.push_back(std::move(output));
  };
  Executor::of(state, network_, nodes).run(input.batch(), input.features(), input.limits(), read);
  return outputs;
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory in a pass over {} points", points.rows);
}

}  // namespace kpconv
