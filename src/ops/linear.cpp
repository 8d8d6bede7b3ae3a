#include <kpconv/layers.hpp>

#include "ops/call.hpp"

namespace kpconv {

void linear(Context& context, View<const float> features, View<const float> weights, View<const float> bias,
            View<float> out) {
  Call call(context);
  call.backend.gemm->linear({call.features(features),
                             call.packed(call.weights(weights, features.cols), 1),
                             {.bias = call.channels(bias, "the bias", weights.cols)},
                             call.output(out, "the output", features.rows, weights.cols)});
  call.finish();
}

Array<float> linear(Context& context, View<const float> features, View<const float> weights,
                    View<const float> bias) {
  auto out = make_result<float>(context, features.memory, features.rows, weights.cols);
  linear(context, features, weights, bias, out);
  return out;
}

void linear_backward(Context& context, View<const float> features, View<const float> weights,
                     View<const float> gradient, const LayerGradients& out) {
  Call call(context);
  GemmOps& gemm = *call.backend.gemm;
  features = call.features(features);
  weights = call.weights(weights, features.cols);
  gradient = call.input(gradient, "the gradient", features.rows, weights.cols);
  const LayerGradients wanted{
      call.optional(out.features, "the gradient of the features", features.rows, features.cols),
      call.optional(out.weights, "the gradient of the weights", weights.rows, weights.cols),
      call.channels(out.bias, "the gradient of the bias", weights.cols)};
  if (wanted.features.present()) {
    auto transposed = call.backend.allocate<float>(weights.cols, weights.rows);
    gemm.transpose({weights, 1, transposed});
    gemm.linear({gradient, call.packed(transposed, 1), {}, wanted.features});
  }
  if (wanted.weights.present()) gemm.multiply_transposed({features, gradient, wanted.weights});
  if (wanted.bias.present())
    call.backend.norms->normalize_backward({.gradient = gradient, .out = {.bias = wanted.bias}});
  call.finish();
}

}  // namespace kpconv
