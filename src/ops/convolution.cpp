/// The convolutions and their gradients.

#include <kpconv/convolutions.hpp>

#include "ops/call.hpp"

namespace kpconv {
namespace {

/// The call of any convolution, which begins with its geometry.
class ConvolutionCall : public Call {
 public:
  ConvolutionCall(Context& caller, const KernelGeometry& given, double extent)
      : Call(caller),
        geometry{points(given.queries, "the queries"),
                 points(given.supports, "the supports"),
                 table(given.table, given.queries.rows, given.supports.rows),
                 points(given.kernel_points, "the kernel points"),
                 checked_length(extent, "extent"),
                 given.influence} {
    require(kernel_size() >= 1, "there are no kernel points");
    require(given.influence >= Influence::linear && given.influence <= Influence::constant,
            "unknown influence");
  }

  int64_t kernel_size() const { return geometry.kernel_points.rows; }

  View<const float> offsets(View<const float> given) {
    const View<const float> values = input(given, "the offsets", geometry.queries.rows, any_size);
    require(values.cols == 3 * kernel_size() || values.cols == 4 * kernel_size(),
            "the offsets have {} columns, but {} kernel points need {}, or {} with modulations", values.cols,
            kernel_size(), 3 * kernel_size(), 4 * kernel_size());
    return values;
  }

  /// `moves` is what `offsets` gave, or absent.
  void forward(View<const float> x, View<const float> w, const ConvolveOptions& options,
               View<const float> moves, View<float> out) {
    Convolution layer = convolution(x, options, moves);
    layer.weights = &packed(weights(w, kernel_size() * x.cols), kernel_size());
    layer.epilogue.bias = channels(options.bias, "the bias", w.cols);
    backend.convolution->convolve({layer, output(out, "the output", geometry.queries.rows, w.cols)});
    finish();
  }

  void backward(View<const float> x, View<const float> w, const ConvolveOptions& options,
                View<const float> moves, View<const float> dy, const DeformableGradients& out) {
    const Convolution layer = convolution(x, options, moves);
    w = weights(w, kernel_size() * x.cols);
    channels(options.bias, "the bias", w.cols);
    dy = input(dy, "the gradient", geometry.queries.rows, w.cols);
    const LayerGradients wanted = gradients_of(x, w, {out.features, out.weights, out.bias});
    backend.convolution->convolve_backward(
        {layer,
         w,
         readers_for(wanted),
         dy,
         {{wanted.features},
          wanted.weights,
          optional(out.offsets, "the gradient of the offsets", moves.rows, moves.cols)}});
    finish_with_bias(dy, wanted);
  }

  Depthwise depthwise(View<const float> x, View<const float> w, const DepthwiseOptions& options) {
    const Depthwise layer{geometry, features(x, geometry.supports.rows),
                          input(w, "the weights", kernel_size(), x.cols),
                          optional(options.attention, "the attention", geometry.queries.rows, any_size),
                          channels(options.bias, "the bias", x.cols)};
    const int64_t groups = layer.attention.cols / kernel_size();
    require(!layer.attention.present() ||
                (groups >= 1 && groups * kernel_size() == layer.attention.cols && x.cols % groups == 0),
            "the attention has {} columns, but needs {} kernel points times a divisor of {} channels",
            layer.attention.cols, kernel_size(), x.cols);
    return layer;
  }

  LayerGradients gradients_of(View<const float> x, View<const float> w, const LayerGradients& out) {
    return {optional(out.features, "the gradient of the features", x.rows, x.cols),
            optional(out.weights, "the gradient of the weights", w.rows, w.cols),
            channels(out.bias, "the gradient of the bias", w.cols)};
  }

  const Cells* readers_for(const LayerGradients& wanted) {
    return wanted.features.present() ? &readers(geometry.table, geometry.supports.rows) : nullptr;
  }

  void finish_with_bias(View<const float> dy, const LayerGradients& wanted) {
    if (wanted.bias.present())
      backend.norms->normalize_backward({.gradient = dy, .out = {.bias = wanted.bias}});
    finish();
  }

  const KernelGeometry geometry;

 private:
  Convolution convolution(View<const float> x, const ConvolveOptions& options, View<const float> moves) {
    require(options.aggregation == Aggregation::sum || options.aggregation == Aggregation::closest,
            "unknown aggregation");
    require(!moves.present() || !options.count_normalized,
            "a deformable convolution cannot be count-normalised");
    return {.geometry = geometry,
            .features = features(x, geometry.supports.rows),
            .aggregation = options.aggregation,
            .count_normalized = options.count_normalized,
            .offsets = moves};
  }
};

}  // namespace

void convolve(Context& context, View<const float> queries, View<const float> supports,
              View<const int32_t> table, View<const float> features, View<const float> kernel_points,
              View<const float> weights, double extent, const ConvolveOptions& options, View<float> out) {
  ConvolutionCall call(context, {queries, supports, table, kernel_points, 0, options.influence}, extent);
  call.forward(features, weights, options, {}, out);
}

Array<float> convolve(Context& context, View<const float> queries, View<const float> supports,
                      View<const int32_t> table, View<const float> features, View<const float> kernel_points,
                      View<const float> weights, double extent, const ConvolveOptions& options) {
  auto out = make_result<float>(context, queries.memory, queries.rows, weights.cols);
  convolve(context, queries, supports, table, features, kernel_points, weights, extent, options, out);
  return out;
}

void convolve_backward(Context& context, View<const float> queries, View<const float> supports,
                       View<const int32_t> table, View<const float> features, View<const float> kernel_points,
                       View<const float> weights, double extent, const ConvolveOptions& options,
                       View<const float> gradient, const LayerGradients& out) {
  ConvolutionCall call(context, {queries, supports, table, kernel_points, 0, options.influence}, extent);
  call.backward(features, weights, options, {}, gradient, {out.features, out.weights, out.bias});
}

void convolve_deformable(Context& context, View<const float> queries, View<const float> supports,
                         View<const int32_t> table, View<const float> features,
                         View<const float> kernel_points, View<const float> weights,
                         View<const float> offsets, double extent, const ConvolveOptions& options,
                         View<float> out) {
  ConvolutionCall call(context, {queries, supports, table, kernel_points, 0, options.influence}, extent);
  call.forward(features, weights, options, call.offsets(offsets), out);
}

Array<float> convolve_deformable(Context& context, View<const float> queries, View<const float> supports,
                                 View<const int32_t> table, View<const float> features,
                                 View<const float> kernel_points, View<const float> weights,
                                 View<const float> offsets, double extent, const ConvolveOptions& options) {
  auto out = make_result<float>(context, queries.memory, queries.rows, weights.cols);
  convolve_deformable(context, queries, supports, table, features, kernel_points, weights, offsets, extent,
                      options, out);
  return out;
}

void convolve_deformable_backward(Context& context, View<const float> queries, View<const float> supports,
                                  View<const int32_t> table, View<const float> features,
                                  View<const float> kernel_points, View<const float> weights,
                                  View<const float> offsets, double extent, const ConvolveOptions& options,
                                  View<const float> gradient, const DeformableGradients& out) {
  ConvolutionCall call(context, {queries, supports, table, kernel_points, 0, options.influence}, extent);
  call.backward(features, weights, options, call.offsets(offsets), gradient, out);
}

void deformation_loss(Context& context, View<const float> queries, View<const float> supports,
                      View<const int32_t> table, View<const float> kernel_points, View<const float> offsets,
                      double extent, double repulse_extent, View<float> terms, View<float> offset_gradient) {
  ConvolutionCall call(context, {queries, supports, table, kernel_points, 0, Influence::linear}, extent);
  require(repulse_extent >= 0 && repulse_extent <= 1e18,
          "the repulse extent must be from 0 to 1e18, but is {}", repulse_extent);
  call.backend.convolution->deformation_loss(
      {call.geometry,
       call.offsets(offsets),
       static_cast<float>(repulse_extent),
       1,
       call.output(terms, "the terms", 1, 2),
       {call.optional(offset_gradient, "the gradient of the offsets", offsets.rows, offsets.cols)}});
  call.finish();
}

void convolve_depthwise(Context& context, View<const float> queries, View<const float> supports,
                        View<const int32_t> table, View<const float> features,
                        View<const float> kernel_points, View<const float> weights, double extent,
                        const DepthwiseOptions& options, View<float> out) {
  ConvolutionCall call(context, {queries, supports, table, kernel_points, 0, options.influence}, extent);
  ConvolutionOps& ops = *call.backend.convolution;
  ops.convolve_depthwise({call.depthwise(features, weights, options), ops.link_closest(call.geometry),
                          call.output(out, "the output", queries.rows, features.cols)});
  call.finish();
}

Array<float> convolve_depthwise(Context& context, View<const float> queries, View<const float> supports,
                                View<const int32_t> table, View<const float> features,
                                View<const float> kernel_points, View<const float> weights, double extent,
                                const DepthwiseOptions& options) {
  auto out = make_result<float>(context, queries.memory, queries.rows, features.cols);
  convolve_depthwise(context, queries, supports, table, features, kernel_points, weights, extent, options,
                     out);
  return out;
}

void convolve_depthwise_backward(Context& context, View<const float> queries, View<const float> supports,
                                 View<const int32_t> table, View<const float> features,
                                 View<const float> kernel_points, View<const float> weights, double extent,
                                 const DepthwiseOptions& options, View<const float> gradient,
                                 const DepthwiseGradients& out) {
  ConvolutionCall call(context, {queries, supports, table, kernel_points, 0, options.influence}, extent);
  const Depthwise layer = call.depthwise(features, weights, options);
  require(options.attention.present() || !out.attention.present(),
          "the gradient of the attention was asked for, but there is no attention");
  gradient = call.input(gradient, "the gradient", queries.rows, weights.cols);
  const LayerGradients wanted = call.gradients_of(features, weights, {out.features, out.weights, out.bias});
  ConvolutionOps& ops = *call.backend.convolution;
  ops.convolve_depthwise_backward({layer,
                                   ops.link_closest(call.geometry),
                                   call.readers_for(wanted),
                                   gradient,
                                   {{wanted.features},
                                    wanted.weights,
                                    call.optional(out.attention, "the gradient of the attention",
                                                  queries.rows, options.attention.cols)}});
  call.finish_with_bias(gradient, wanted);
}

}  // namespace kpconv
