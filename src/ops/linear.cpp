#include <kpconv/layers.hpp>

#include "ops/any_type.hpp"
#include "ops/call.hpp"

namespace kpconv {

void any_type::linear(Context& context, Features features, View<const float> weights, View<const float> bias,
                      FeaturesOut out) {
  Call call(context);
  call.keep(features.type);
  call.backend.gemm->linear({call.features(features),
                             call.packed(call.weights(weights, features.cols), 1),
                             {.bias = call.channels(bias, "the bias", weights.cols)},
                             call.output(out, "the output", features.rows, weights.cols)});
  call.finish();
}

void any_type::linear_backward(Context& context, Features features, View<const float> weights,
                               Features gradient, const Gradients& out) {
  Call call(context);
  if (features.type == gradient.type) call.keep(features.type);
  GemmOps& gemm = *call.backend.gemm;
  features = call.features(features);
  weights = call.weights(weights, features.cols);
  gradient = call.input(gradient, "the gradient", features.rows, weights.cols);
  const Gradients wanted = call.gradients(features, weights, out);
  if (wanted.features.present()) {
    auto transposed = call.backend.allocate<float>(weights.cols, weights.rows);
    gemm.transpose({weights, 1, transposed});
    gemm.linear({gradient, call.packed(transposed, 1), {}, wanted.features});
  }
  if (wanted.weights.present()) gemm.multiply_transposed({features, gradient, wanted.weights});
  call.finish_with_bias(gradient, wanted.bias);
}

void linear(Context& context, View<const float> features, View<const float> weights, View<const float> bias,
            View<float> out) {
  any_type::linear(context, features, weights, bias, out);
}

Array<float> linear(Context& context, View<const float> features, View<const float> weights,
                    View<const float> bias) {
  auto out = make_result<float>(context, features.memory, features.rows, weights.cols);
  linear(context, features, weights, bias, out);
  return out;
}

void linear_backward(Context& context, View<const float> features, View<const float> weights,
                     View<const float> gradient, const LayerGradients& out) {
  any_type::linear_backward(context, features, weights, gradient, {out.features, out.weights, out.bias});
}

}  // namespace kpconv
