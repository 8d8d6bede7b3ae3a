#include "net/run/checked_batch.hpp"

#include "net/run/pyramid.hpp"

namespace kpconv {
namespace {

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

}  // namespace

CheckedBatch::CheckedBatch(detail::ContextState& state, const Network& network, View<const float> points,
                           View<const float> features, const Lengths& lengths)
    : starts_(check_batch(state, network.info, points, features, lengths)),
      points_(state.backend(), points),
      features_(state.backend(), features),
      known_limits_(network.info.neighbor_limits) {
  if (!known_limits_.empty()) return;
  LimitEstimate estimate(network);
  estimate.add(state.backend(), batch());
  estimated_limits_ = estimate.limits();
  state.warn(estimate.warning("this input"));
}

int64_t logit_rows(const ModelInfo& info, int64_t points, const Lengths& lengths) {
  if (info.task == Task::features) {
    fail(ErrorCode::model_mismatch,
         "this model is a backbone and has no logits; Model::compute gives its features");
  }
  return info.task == Task::segmentation ? points : std::max<int64_t>(std::ssize(lengths), 1);
}

int layer_named(const Network& network, const std::string& name) {
  const int node = network.find_node(name);
  require(node >= 0, "the model has no layer named '{}'; 'kpconv info --json' lists its layers", name);
  return node;
}

Array<float> copy_for_caller(Context& context, Memory memory, View<const float> from) {
  auto copy = make_result<float>(context, memory, from.rows, from.cols);
  if (from.rows > 0) state_of(context).backend().copy(bytes_of(from), bytes_of(copy.view()));
  return copy;
}

}  // namespace kpconv
