#include <kpconv/model.hpp>

#include "net/executor.hpp"
#include "ops/arguments.hpp"

namespace kpconv {
namespace {

int64_t logit_rows(const ModelInfo& info, int64_t points, const Lengths& lengths) {
  if (info.task == Task::features) {
    fail(ErrorCode::model_mismatch,
         "this model is a backbone and has no logits; Model::compute gives its features");
  }
  return info.task == Task::segmentation ? points : std::max<int64_t>(std::ssize(lengths), 1);
}

CloudStarts check_batch(detail::ContextState& state, const ModelInfo& info, View<const float> points,
                        View<const float> features, const Lengths& lengths) {
  check_matrix(state.backend(), points, "the points", any_size, 3);
  check_matrix(state.backend(), features, "the features", points.rows, any_size);
  if (features.cols != std::ssize(info.features)) {
    fail(ErrorCode::model_mismatch, "the model reads {} features for each point, but {} were given",
         info.features.size(), features.cols);
  }
  return cloud_starts(lengths, points.rows, "lengths", state.cloud_starts[0]);
}

/// A checked batch in the back end's memory, with the neighbour limits for it.
class Pass {
 public:
  Pass(detail::ContextState& state, const Network& network, View<const float> points,
       View<const float> features, CloudStarts starts)
      : points_(state.backend(), points),
        features_(state.backend(), features),
        starts_(starts),
        known_limits_(network.info.neighbor_limits) {
    if (!known_limits_.empty()) return;
    LimitEstimate estimate(network);
    estimate.add(state.backend(), {*points_, starts_});
    estimated_limits_ = estimate.limits();
    state.warn(estimate.warning());
  }

  template <class Out>
  void run(Executor& executor, const Out& out) const {
    executor.run({*points_, starts_}, *features_, known_limits_.empty() ? estimated_limits_ : known_limits_,
                 out);
  }

 private:
  Input<float> points_;
  Input<float> features_;
  CloudStarts starts_;
  const std::vector<int>& known_limits_;
  std::vector<int> estimated_limits_;
};

std::vector<int> nodes_named(const Network& network, const std::vector<std::string>& names) {
  std::vector<int> nodes;
  for (const std::string& name : names.empty() ? network.info.outputs : names) {
    nodes.push_back(network.find_node(name));
    require(nodes.back() >= 0, "the model has no layer named '{}'; 'kpconv info --json' lists its layers",
            name);
  }
  if (names.empty() && network.info.task != Task::features) {
    nodes.push_back(static_cast<int>(network.nodes.size()) - 1);
  }
  return nodes;
}

}  // namespace

Model::Model(std::shared_ptr<const Network> network) : network_(std::move(network)) {}

const ModelInfo& Model::info() const { return network_->info; }

std::vector<LayerInfo> Model::layers() const {
  std::vector<LayerInfo> layers;
  for (const Node& node : network_->nodes) {
    const NodeShape shape = network_->shapes[layers.size()];
    layers.push_back({node.name, shape.level, shape.channels});
  }
  return layers;
}

void Model::forward(Context& context, View<const float> points, View<const float> features,
                    const Lengths& lengths, View<float> out) const {
  detail::ContextState& state = context.state();
  const CloudStarts starts = check_batch(state, info(), points, features, lengths);
  check_matrix(state.backend(), out, "the output", logit_rows(info(), points.rows, lengths),
               std::ssize(info().classes));
  const Pass pass(state, *network_, points, features, starts);
  write_output(state.backend(), out,
               [&](View<float> logits) { pass.run(Executor::of(state, network_), logits); });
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
                                        const std::vector<std::string>& names) const {
  detail::ContextState& state = context.state();
  const CloudStarts starts = check_batch(state, info(), points, features, lengths);
  const std::vector<int> nodes = nodes_named(*network_, names);
  const auto copy_of = [&](View<const float> from) {
    auto copy = make_result<float>(context, points.memory, from.rows, from.cols);
    if (from.rows > 0) state.backend().copy(bytes_of(from), bytes_of(copy.view()));
    return copy;
  };
  std::vector<LayerOutput> outputs;
  const Executor::Reader read = [&](int node, View<const float> value, const Geometry& geometry) {
    LayerOutput output{network_->nodes[node].name, copy_of(value), {}, Lengths(starts.size() - 1, 1)};
    if (network_->shapes[node].level != per_cloud) {
      const Batch level = geometry.level(network_->shapes[node].level);
      output.points = copy_of(level.points);
      for (int64_t b = 0; b < level.clouds(); ++b) output.lengths[b] = level.starts[b + 1] - level.starts[b];
    }
    outputs.push_back(std::move(output));
  };
  Pass(state, *network_, points, features, starts).run(Executor::of(state, network_, nodes), read);
  return outputs;
}

}  // namespace kpconv
