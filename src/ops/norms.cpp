/// Group norm and batch norm.

#include <kpconv/layers.hpp>

#include "ops/layer_arguments.hpp"

namespace kpconv {
namespace {

View<const float> checked_features(Backend& backend, View<const float> features) {
  check_features(backend, features, any_size);
  return features;
}

/// A norm's checked arguments in the back end's memory, and its moments.
class Norm {
 public:
  Norm(Context& context, View<const float> features, const NormOptions& options)
      : backend_(state_of(context).backend()),
        features_(backend_, checked_features(backend_, features)),
        weights_(backend_, checked_row(backend_, options.weights, "the weights", features.cols)),
        bias_(backend_, checked_row(backend_, options.bias, "the bias", features.cols)),
        epsilon_(static_cast<float>(options.epsilon)) {
    require(options.epsilon >= 1e-30 && options.epsilon <= 1e30,
            "epsilon must be positive, from 1e-30 to 1e30, but is {}", options.epsilon);
  }

  void measure(int64_t groups) {
    require(groups >= 1 && channels() % groups == 0, "{} channels cannot be split into {} groups", channels(),
            groups);
    moments_ = backend_.allocate<float>(2, groups);
    backend_.measure_groups(*features_, moments_);
    measured_ = true;
  }

  void take_moments(View<const float> mean, View<const float> variance) {
    require(mean.present() && variance.present(), "a batch norm needs its running mean and variance");
    const Input<float> means(backend_, checked_row(backend_, mean, "the running mean", channels()));
    const Input<float> variances(backend_,
                                 checked_row(backend_, variance, "the running variance", channels()));
    // A device's array cannot be offset, so the two rows are written side by side.
    moments_ = backend_.allocate<float>(1, 2 * channels());
    backend_.gather_rows(*means, {}, 0, moments_);
    backend_.gather_rows(*variances, {}, channels(), moments_);
  }

  void forward(View<float> out) const {
    check_matrix(backend_, out, "the output", rows(), channels());
    write_output(backend_, out, [&](View<float> result) { backend_.normalize(normalization(), result); });
  }

  void backward(View<const float> gradient, const LayerGradients& out) const {
    check_matrix(backend_, gradient, "the gradient", rows(), channels());
    check_optional(backend_, out.features, "the features' gradient", rows(), channels());
    Output features(backend_, out.features);
    Output weights(backend_, checked_row(backend_, out.weights, "the weights' gradient", channels()));
    Output bias(backend_, checked_row(backend_, out.bias, "the bias's gradient", channels()));
    backend_.normalize_backward(normalization(), {}, *Input<float>(backend_, gradient),
                                {.features = {*features}, .weight = *weights, .bias = *bias});
    for (const Output<float>* output : {&features, &weights, &bias}) output->deliver();
  }

  View<const float> moments() const { return {moments_.data(), 2, moments_.size() / 2, moments_.memory()}; }

 private:
  int64_t rows() const { return (*features_).rows; }
  int64_t channels() const { return (*features_).cols; }
  Normalization normalization() const {
    return {*features_, moments(), measured_, epsilon_, *weights_, *bias_};
  }

  Backend& backend_;
  Input<float> features_;
  Input<float> weights_;
  Input<float> bias_;
  float epsilon_;
  Array<float> moments_;
  bool measured_ = false;
};

}  // namespace

void group_norm(Context& context, View<const float> features, int64_t groups, const NormOptions& options,
                View<float> out) {
  Norm norm(context, features, options);
  norm.measure(groups);
  norm.forward(out);
}

void group_norm_backward(Context& context, View<const float> features, int64_t groups,
                         const NormOptions& options, View<const float> gradient, const LayerGradients& out) {
  Norm norm(context, features, options);
  norm.measure(groups);
  norm.backward(gradient, out);
}

void batch_norm(Context& context, View<const float> features, View<const float> mean,
                View<const float> variance, const NormOptions& options, View<float> out) {
  Norm norm(context, features, options);
  norm.take_moments(mean, variance);
  norm.forward(out);
}

void batch_norm_backward(Context& context, View<const float> features, View<const float> mean,
                         View<const float> variance, const NormOptions& options, View<const float> gradient,
                         const LayerGradients& out) {
  Norm norm(context, features, options);
  norm.take_moments(mean, variance);
  norm.backward(gradient, out);
}

void batch_norm_training(Context& context, View<const float> features, const RunningMoments& running,
                         const NormOptions& options, View<float> out) {
  Backend& backend = state_of(context).backend();
  Norm norm(context, features, options);
  require(running.mean.present() == running.variance.present(),
          "give both the running mean and the running variance, or neither");
  require(running.momentum >= 0 && running.momentum <= 1, "the momentum must be from 0 to 1, but is {}",
          running.momentum);
  Output mean(backend, checked_row(backend, running.mean, "the running mean", features.cols));
  Output variance(backend, checked_row(backend, running.variance, "the running variance", features.cols));
  norm.measure(features.cols);
  norm.forward(out);
  if (!running.mean.present()) return;
  mean.fetch();
  variance.fetch();
  backend.track_moments(norm.moments(), features.rows, static_cast<float>(running.momentum), *mean,
                        *variance);
  mean.deliver();
  variance.deliver();
}

void batch_norm_training_backward(Context& context, View<const float> features, const NormOptions& options,
                                  View<const float> gradient, const LayerGradients& out) {
  group_norm_backward(context, features, features.cols, options, gradient, out);
}

}  // namespace kpconv
