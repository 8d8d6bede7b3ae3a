/// Group norm and batch norm, and their gradients.

#include <kpconv/layers.hpp>

#include "ops/call.hpp"

namespace kpconv {
namespace {

/// A norm's call, which owns its moments.
class NormCall : public Call {
 public:
  NormCall(Context& caller, View<const float> given, const NormOptions& options)
      : Call(caller),
        norm{.features = features(given),
             .epsilon = static_cast<float>(options.epsilon),
             .weight = channels(options.weights, "the weights", given.cols),
             .bias = channels(options.bias, "the bias", given.cols)} {
    require(options.epsilon >= 1e-30 && options.epsilon <= 1e30,
            "epsilon must be positive, from 1e-30 to 1e30, but is {}", options.epsilon);
  }

  void measure(int64_t groups) {
    require(groups >= 1 && norm.features.cols % groups == 0, "{} channels cannot be split into {} groups",
            norm.features.cols, groups);
    moments_ = backend.allocate<float>(2, groups);
    backend.norms->measure_groups({norm.features, moments_});
    norm.moments = moments_;
    norm.measured = true;
  }

  void take_moments(View<const float> mean, View<const float> variance) {
    require(mean.present() && variance.present(), "a batch norm needs its running mean and variance");
    const int64_t count = norm.features.cols;
    // A device's array cannot be offset, so the two rows are written side by side.
    moments_ = backend.allocate<float>(1, 2 * count);
    backend.indexing->gather_rows({channels(mean, "the running mean", count), {}, 0, moments_});
    backend.indexing->gather_rows({channels(variance, "the running variance", count), {}, count, moments_});
    norm.moments = {moments_.data(), 2, count, moments_.memory()};
  }

  void forward(View<float> out) {
    backend.norms->normalize({norm, output(out, "the output", norm.features.rows, norm.features.cols)});
  }

  void backward(View<const float> given, const LayerGradients& out) {
    const int64_t rows = norm.features.rows, count = norm.features.cols;
    backend.norms->normalize_backward(
        {.norm = norm,
         .gradient = input(given, "the gradient", rows, count),
         .out = {.features = {optional(out.features, "the gradient of the features", rows, count)},
                 .weight = channels(out.weights, "the gradient of the weights", count),
                 .bias = channels(out.bias, "the gradient of the bias", count)}});
  }

  Normalization norm;

 private:
  Array<float> moments_;
};

}  // namespace

void group_norm(Context& context, View<const float> features, int64_t groups, const NormOptions& options,
                View<float> out) {
  NormCall call(context, features, options);
  call.measure(groups);
  call.forward(out);
  call.finish();
}

void group_norm_backward(Context& context, View<const float> features, int64_t groups,
                         const NormOptions& options, View<const float> gradient, const LayerGradients& out) {
  NormCall call(context, features, options);
  call.measure(groups);
  call.backward(gradient, out);
  call.finish();
}

void batch_norm(Context& context, View<const float> features, View<const float> mean,
                View<const float> variance, const NormOptions& options, View<float> out) {
  NormCall call(context, features, options);
  call.take_moments(mean, variance);
  call.forward(out);
  call.finish();
}

void batch_norm_backward(Context& context, View<const float> features, View<const float> mean,
                         View<const float> variance, const NormOptions& options, View<const float> gradient,
                         const LayerGradients& out) {
  NormCall call(context, features, options);
  call.take_moments(mean, variance);
  call.backward(gradient, out);
  call.finish();
}

void batch_norm_training(Context& context, View<const float> features, const RunningMoments& running,
                         const NormOptions& options, View<float> out) {
  NormCall call(context, features, options);
  require(running.mean.present() == running.variance.present(),
          "give both the running mean and the running variance, or neither");
  require(running.momentum >= 0 && running.momentum <= 1, "the momentum must be from 0 to 1, but is {}",
          running.momentum);
  const View<float> mean = call.updated_channels(running.mean, "the running mean", features.cols);
  const View<float> variance = call.updated_channels(running.variance, "the running variance", features.cols);
  call.measure(features.cols);
  call.forward(out);
  if (mean.present()) {
    call.backend.norms->track_moments(
        {call.norm.moments, features.rows, static_cast<float>(running.momentum), mean, variance});
  }
  call.finish();
}

void batch_norm_training_backward(Context& context, View<const float> features, const NormOptions& options,
                                  View<const float> gradient, const LayerGradients& out) {
  group_norm_backward(context, features, features.cols, options, gradient, out);
}

}  // namespace kpconv
