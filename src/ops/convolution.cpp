/// The convolutions and their gradients.

#include <kpconv/convolutions.hpp>

#include "ops/call.hpp"

namespace kpconv {
namespace {

using any_type::Gradients;
using any_type::Layer;

/// The call of any convolution, which begins with its geometry.
class ConvolutionCall : public Call {
 public:
  ConvolutionCall(Context& caller, const Layer& given, Influence influence)
      : Call(caller),
        geometry{points(given.queries, "the queries"),
                 points(given.supports, "the supports"),
                 table(given.table, given.queries.rows, given.supports.rows),
                 points(given.kernel_points, "the kernel points"),
                 checked_length(given.extent, "extent"),
                 influence} {
    require(kernel_size() >= 1, "there are no kernel points");
    require(influence >= Influence::linear && influence <= Influence::constant, "unknown influence");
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
  void forward(Features x, View<const float> w, const ConvolveOptions& options, View<const float> moves,
               FeaturesOut out) {
    Convolution layer = convolution(x, options, moves, true);
    layer.weights = &packed(weights(w, kernel_size() * x.cols), kernel_size());
    layer.epilogue.bias = channels(options.bias, "the bias", w.cols);
    backend.convolution->convolve({layer, output(out, "the output", geometry.queries.rows, w.cols)});
    finish();
  }

  void backward(Features x, View<const float> w, const ConvolveOptions& options, View<const float> moves,
                Features dy, const Gradients& out) {
    const Convolution layer = convolution(x, options, moves, x.type == dy.type);
    w = weights(w, kernel_size() * x.cols);
    channels(options.bias, "the bias", w.cols);
    dy = input(dy, "the gradient", geometry.queries.rows, w.cols);
    const Gradients wanted = gradients(x, w, out);
    backend.convolution->convolve_backward(
        {layer,
         w,
         readers_for(wanted),
         dy,
         {{wanted.features},
          wanted.weights,
          optional(out.offsets, "the gradient of the offsets", moves.rows, moves.cols)}});
    finish_with_bias(dy, wanted.bias);
  }

  Depthwise depthwise(Features x, View<const float> w, const DepthwiseOptions& options) {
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

  const Cells* readers_for(const Gradients& wanted) {
    return wanted.features.present() ? &readers(geometry.table, geometry.supports.rows) : nullptr;
  }

  const KernelGeometry geometry;

 private:
  Convolution convolution(Features x, const ConvolveOptions& options, View<const float> moves,
                          bool of_one_type) {
    require(options.aggregation == Aggregation::sum || options.aggregation == Aggregation::closest,
            "unknown aggregation");
    require(!moves.present() || !options.count_normalized,
            "a deformable convolution cannot be count-normalised");
    if (of_one_type && has_typed_kernel(kernel_size(), geometry.table.cols, options.aggregation,
                                        options.count_normalized, moves.present()))
      keep(x.type);
    return {.geometry = geometry,
            .features = features(x, geometry.supports.rows),
            .aggregation = options.aggregation,
            .count_normalized = options.count_normalized,
            .offsets = moves};
  }
};

}  // namespace

void any_type::convolve(Context& context, const Layer& layer, const ConvolveOptions& options,
                        FeaturesOut out) {
  ConvolutionCall(context, layer, options.influence).forward(layer.features, layer.weights, options, {}, out);
}

void any_type::convolve_backward(Context& context, const Layer& layer, const ConvolveOptions& options,
                                 Features gradient, const Gradients& out) {
  ConvolutionCall(context, layer, options.influence)
      .backward(layer.features, layer.weights, options, {}, gradient, out);
}

void any_type::convolve_deformable(Context& context, const Layer& layer, View<const float> offsets,
                                   const ConvolveOptions& options, FeaturesOut out) {
  ConvolutionCall call(context, layer, options.influence);
  call.forward(layer.features, layer.weights, options, call.offsets(offsets), out);
}

void any_type::convolve_deformable_backward(Context& context, const Layer& layer, View<const float> offsets,
                                            const ConvolveOptions& options, Features gradient,
                                            const Gradients& out) {
  ConvolutionCall call(context, layer, options.influence);
  call.backward(layer.features, layer.weights, options, call.offsets(offsets), gradient, out);
}

void any_type::convolve_depthwise(Context& context, const Layer& layer, const DepthwiseOptions& options,
                                  FeaturesOut out) {
  ConvolutionCall call(context, layer, options.influence);
  call.keep(layer.features.type);
  ConvolutionOps& ops = *call.backend.convolution;
  ops.convolve_depthwise({call.depthwise(layer.features, layer.weights, options),
                          ops.link_closest(call.geometry),
                          call.output(out, "the output", layer.queries.rows, layer.features.cols)});
  call.finish();
}

void any_type::convolve_depthwise_backward(Context& context, const Layer& layer,
                                           const DepthwiseOptions& options, Features gradient,
                                           const Gradients& out) {
  ConvolutionCall call(context, layer, options.influence);
  const Depthwise checked = call.depthwise(layer.features, layer.weights, options);
  require(options.attention.present() || !out.attention.present(),
          "the gradient of the attention was asked for, but there is no attention");
  gradient = call.input(gradient, "the gradient", layer.queries.rows, layer.weights.cols);
  const Gradients wanted = call.gradients(layer.features, layer.weights, out);
  ConvolutionOps& ops = *call.backend.convolution;
  ops.convolve_depthwise_backward({checked,
                                   ops.link_closest(call.geometry),
                                   call.readers_for(wanted),
                                   gradient,
                                   {{wanted.features},
                                    wanted.weights,
                                    call.optional(out.attention, "the gradient of the attention",
                                                  layer.queries.rows, options.attention.cols)}});
  call.finish_with_bias(gradient, wanted.bias);
}

void convolve(Context& context, View<const float> queries, View<const float> supports,
              View<const int32_t> table, View<const float> features, View<const float> kernel_points,
              View<const float> weights, double extent, const ConvolveOptions& options, View<float> out) {
  any_type::convolve(context, {queries, supports, table, features, kernel_points, weights, extent}, options,
                     out);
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
  any_type::convolve_backward(context, {queries, supports, table, features, kernel_points, weights, extent},
                              options, gradient, {out.features, out.weights, out.bias});
}

void convolve_deformable(Context& context, View<const float> queries, View<const float> supports,
                         View<const int32_t> table, View<const float> features,
                         View<const float> kernel_points, View<const float> weights,
                         View<const float> offsets, double extent, const ConvolveOptions& options,
                         View<float> out) {
  any_type::convolve_deformable(context, {queries, supports, table, features, kernel_points, weights, extent},
                                offsets, options, out);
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
  any_type::convolve_deformable_backward(
      context, {queries, supports, table, features, kernel_points, weights, extent}, offsets, options,
      gradient, {out.features, out.weights, out.bias, out.offsets});
}

void deformation_loss(Context& context, View<const float> queries, View<const float> supports,
                      View<const int32_t> table, View<const float> kernel_points, View<const float> offsets,
                      double extent, double repulse_extent, View<float> terms, View<float> offset_gradient) {
  ConvolutionCall call(context, {queries, supports, table, {}, kernel_points, {}, extent}, Influence::linear);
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
  any_type::convolve_depthwise(context, {queries, supports, table, features, kernel_points, weights, extent},
                               options, out);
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
  any_type::convolve_depthwise_backward(
      context, {queries, supports, table, features, kernel_points, weights, extent}, options, gradient,
      {out.features, out.weights, out.bias, {}, out.attention});
}

}  // namespace kpconv
