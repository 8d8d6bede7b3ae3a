#include <kpconv/model.hpp>

#include "net/executor.hpp"
#include "ops/arguments.hpp"

namespace kpconv {
namespace {

int64_t logit_rows(const ModelInfo& info, int64_t points, const Lengths& lengths) {
  return info.task == Task::segmentation ? points : std::max<int64_t>(std::ssize(lengths), 1);
}

}  // namespace

Model::Model(std::shared_ptr<const Network> network) : network_(std::move(network)) {}

const ModelInfo& Model::info() const { return network_->info; }

void Model::forward(Context& context, View<const float> points, View<const float> features,
                    const Lengths& lengths, View<float> out) const {
  detail::ContextState& state = context.state();
  Backend& backend = state.backend();
  check_matrix(backend, points, "the points", any_size, 3);
  check_matrix(backend, features, "the features", points.rows, any_size);
  if (features.cols != std::ssize(info().features)) {
    fail(ErrorCode::model_mismatch, "the model reads {} features for each point, but {} were given",
         info().features.size(), features.cols);
  }
  const CloudStarts starts = cloud_starts(lengths, points.rows, "lengths", state.cloud_starts[0]);
  check_matrix(backend, out, "the output", logit_rows(info(), points.rows, lengths),
               std::ssize(info().classes));

  const Input<float> positions(backend, points);
  const Input<float> values(backend, features);
  const Batch batch{*positions, starts};
  std::vector<int> estimated;
  if (info().neighbor_limits.empty()) {
    LimitEstimate estimate(*network_);
    estimate.add(backend, batch);
    estimated = estimate.limits();
    state.warn(estimate.warning());
  }
  write_output(backend, out, [&](View<float> logits) {
    Executor::of(state, network_)
        .run(batch, *values, estimated.empty() ? info().neighbor_limits : estimated, logits);
  });
}

Array<float> Model::forward(Context& context, View<const float> points, View<const float> features,
                            const Lengths& lengths) const {
  auto logits = make_result<float>(context, points.memory, logit_rows(info(), points.rows, lengths),
                                   std::ssize(info().classes));
  forward(context, points, features, lengths, logits);
  return logits;
}

}  // namespace kpconv
