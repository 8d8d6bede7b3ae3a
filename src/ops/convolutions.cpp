/// The convolutions and their gradients.

#include <kpconv/convolutions.hpp>

#include "ops/layer_arguments.hpp"

namespace kpconv {
namespace {

/// A caller's geometry, checked and in the back end's memory.
class Geometry {
 public:
  Geometry(Backend& backend, View<const float> queries, View<const float> supports, View<const int32_t> table,
           View<const float> kernel_points, double extent, Influence influence)
      : extent_(checked_length(extent, "extent")),
        influence_(influence),
        supports_(backend, checked_points(backend, supports, "the supports")),
        queries_(backend,
                 same_view(queries, supports) ? *supports_ : checked_points(backend, queries, "the queries")),
        kernel_points_(backend, checked_points(backend, kernel_points, "the kernel points")),
        table_(checked_table(backend, table, queries.rows, supports.rows)) {
    require(kernel_points.rows >= 1, "there are no kernel points");
    require(influence >= Influence::linear && influence <= Influence::constant, "unknown influence");
  }

  KernelGeometry operator*() const {
    return {*queries_, *supports_, *table_, *kernel_points_, extent_, influence_};
  }

 private:
  static View<const float> checked_points(Backend& backend, View<const float> points, std::string_view name) {
    check_matrix(backend, points, name, any_size, 3);
    return points;
  }

  float extent_;
  Influence influence_;
  Input<float> supports_;
  Input<float> queries_;
  Input<float> kernel_points_;
  Input<int32_t> table_;
};

void check_offsets(Backend& backend, View<const float> offsets, int64_t queries, int64_t kernel_size) {
  check_matrix(backend, offsets, "the offsets", queries, any_size);
  require(offsets.cols == 3 * kernel_size || offsets.cols == 4 * kernel_size,
          "the offsets have {} columns, but {} kernel points need {}, or {} with modulations", offsets.cols,
          kernel_size, 3 * kernel_size, 4 * kernel_size);
}

/// What a convolution has beside its geometry.
struct Layer {
  View<const float> features;
  View<const float> weights;
  const ConvolveOptions& options;
  bool deformable = false;
  View<const float> offsets;
};

/// Returns the bias as a row.
View<const float> check_layer(Backend& backend, const KernelGeometry& geometry, const Layer& layer) {
  check_features(backend, layer.features, geometry.supports.rows);
  check_weights(backend, layer.weights, geometry.kernel_points.rows * layer.features.cols);
  const ConvolveOptions& options = layer.options;
  require(options.aggregation == Aggregation::sum || options.aggregation == Aggregation::closest,
          "unknown aggregation");
  if (layer.deformable) {
    check_offsets(backend, layer.offsets, geometry.queries.rows, geometry.kernel_points.rows);
    require(!options.count_normalized, "a deformable convolution cannot be count-normalised");
  }
  return checked_row(backend, options.bias, "the bias", layer.weights.cols);
}

Convolution convolution_of(const KernelGeometry& geometry, View<const float> features,
                           View<const float> offsets, const ConvolveOptions& options) {
  return {.geometry = geometry,
          .features = features,
          .aggregation = options.aggregation,
          .count_normalized = options.count_normalized,
          .offsets = offsets};
}

void run_forward(Backend& backend, const KernelGeometry& geometry, const Layer& layer, View<float> out) {
  const Input<float> bias(backend, check_layer(backend, geometry, layer));
  check_matrix(backend, out, "the output", geometry.queries.rows, layer.weights.cols);
  const Input<float> features(backend, layer.features);
  const Input<float> offsets(backend, layer.offsets);
  const PackedWeights packed =
      backend.pack_weights(*Input<float>(backend, layer.weights), geometry.kernel_points.rows);
  Convolution convolution = convolution_of(geometry, *features, *offsets, layer.options);
  convolution.weights = &packed;
  convolution.epilogue.bias = *bias;
  write_output(backend, out, [&](View<float> result) { backend.convolve(convolution, result); });
}

/// What every backward call shares: the incoming gradient, and those of the features, weights and bias.
class Backward {
 public:
  Backward(Backend& backend, const KernelGeometry& geometry, View<const float> features,
           View<const float> weights, View<const float> gradient, const LayerGradients& out)
      : backend_(backend),
        gradient_(backend, checked(backend, geometry, features, weights, gradient, out)),
        features_(backend, out.features),
        weights_(backend, out.weights),
        bias_(backend, checked_row(backend, out.bias, "the gradient of the bias", weights.cols)) {
    if (out.features.present()) readers_ = backend.reverse_table(geometry.table, geometry.supports.rows);
  }

  View<const float> gradient() const { return *gradient_; }
  const Cells* readers() { return (*features_).present() ? &readers_ : nullptr; }
  Target features() { return {*features_}; }
  View<float> weights() { return *weights_; }

  /// Sums the bias's gradient, and leaves all three in the caller's arrays.
  void finish() {
    if ((*bias_).present())
      backend_.normalize_backward({.features = *gradient_}, {}, *gradient_, {.bias = *bias_});
    features_.deliver();
    weights_.deliver();
    bias_.deliver();
  }

 private:
  static View<const float> checked(Backend& backend, const KernelGeometry& geometry,
                                   View<const float> features, View<const float> weights,
                                   View<const float> gradient, const LayerGradients& out) {
    check_matrix(backend, gradient, "the gradient", geometry.queries.rows, weights.cols);
    check_optional(backend, out.features, "the gradient of the features", features.rows, features.cols);
    check_optional(backend, out.weights, "the gradient of the weights", weights.rows, weights.cols);
    if (out.features.present()) check_reversible(backend, geometry.table);
    return gradient;
  }

  Backend& backend_;
  Input<float> gradient_;
  Output<float> features_;
  Output<float> weights_;
  Output<float> bias_;
  Cells readers_;
};

void run_backward(Backend& backend, const KernelGeometry& geometry, const Layer& layer,
                  View<const float> gradient, const DeformableGradients& out) {
  check_layer(backend, geometry, layer);
  check_optional(backend, out.offsets, "the gradient of the offsets", layer.offsets.rows, layer.offsets.cols);
  Backward backward(backend, geometry, layer.features, layer.weights, gradient,
                    {out.features, out.weights, out.bias});
  const Input<float> features(backend, layer.features);
  const Input<float> weights(backend, layer.weights);
  const Input<float> offsets(backend, layer.offsets);
  Output offset_gradient(backend, out.offsets);
  backend.convolve_backward(convolution_of(geometry, *features, *offsets, layer.options), *weights,
                            backward.readers(), backward.gradient(),
                            {backward.features(), backward.weights(), *offset_gradient});
  backward.finish();
  offset_gradient.deliver();
}

/// Returns the bias as a row.
View<const float> check_depthwise(Backend& backend, const KernelGeometry& geometry,
                                  View<const float> features, View<const float> weights,
                                  const DepthwiseOptions& options) {
  const int64_t kernel_size = geometry.kernel_points.rows;
  check_features(backend, features, geometry.supports.rows);
  check_matrix(backend, weights, "the weights", kernel_size, features.cols);
  check_optional(backend, options.attention, "the attention", geometry.queries.rows, any_size);
  const int64_t groups = options.attention.cols / kernel_size;
  require(!options.attention.present() ||
              (groups >= 1 && groups * kernel_size == options.attention.cols && features.cols % groups == 0),
          "the attention has {} columns, but needs {} kernel points times a divisor of {} channels",
          options.attention.cols, kernel_size, features.cols);
  return checked_row(backend, options.bias, "the bias", features.cols);
}

}  // namespace

void convolve(Context& context, View<const float> queries, View<const float> supports,
              View<const int32_t> table, View<const float> features, View<const float> kernel_points,
              View<const float> weights, double extent, const ConvolveOptions& options, View<float> out) {
  Backend& backend = state_of(context).backend();
  const Geometry geometry(backend, queries, supports, table, kernel_points, extent, options.influence);
  run_forward(backend, *geometry, {features, weights, options}, out);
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
  Backend& backend = state_of(context).backend();
  const Geometry geometry(backend, queries, supports, table, kernel_points, extent, options.influence);
  run_backward(backend, *geometry, {features, weights, options}, gradient,
               {out.features, out.weights, out.bias});
}

void convolve_deformable(Context& context, View<const float> queries, View<const float> supports,
                         View<const int32_t> table, View<const float> features,
                         View<const float> kernel_points, View<const float> weights,
                         View<const float> offsets, double extent, const ConvolveOptions& options,
                         View<float> out) {
  Backend& backend = state_of(context).backend();
  const Geometry geometry(backend, queries, supports, table, kernel_points, extent, options.influence);
  run_forward(backend, *geometry, {features, weights, options, true, offsets}, out);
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
  Backend& backend = state_of(context).backend();
  const Geometry geometry(backend, queries, supports, table, kernel_points, extent, options.influence);
  run_backward(backend, *geometry, {features, weights, options, true, offsets}, gradient, out);
}

void deformation_loss(Context& context, View<const float> queries, View<const float> supports,
                      View<const int32_t> table, View<const float> kernel_points, View<const float> offsets,
                      double extent, double repulse_extent, View<float> terms, View<float> offset_gradient) {
  Backend& backend = state_of(context).backend();
  const Geometry geometry(backend, queries, supports, table, kernel_points, extent, Influence::linear);
  check_offsets(backend, offsets, queries.rows, kernel_points.rows);
  require(repulse_extent >= 0 && repulse_extent <= 1e18,
          "the repulse extent must be from 0 to 1e18, but is {}", repulse_extent);
  check_matrix(backend, terms, "the terms", 1, 2);
  check_optional(backend, offset_gradient, "the gradient of the offsets", offsets.rows, offsets.cols);
  const Input<float> moves(backend, offsets);
  Output sums(backend, terms);
  Output gradient(backend, offset_gradient);
  backend.deformation_loss(*geometry, *moves, static_cast<float>(repulse_extent), 1, *sums, {*gradient});
  sums.deliver();
  gradient.deliver();
}

void convolve_depthwise(Context& context, View<const float> queries, View<const float> supports,
                        View<const int32_t> table, View<const float> features,
                        View<const float> kernel_points, View<const float> weights, double extent,
                        const DepthwiseOptions& options, View<float> out) {
  Backend& backend = state_of(context).backend();
  const Geometry geometry(backend, queries, supports, table, kernel_points, extent, options.influence);
  const Input<float> bias(backend, check_depthwise(backend, *geometry, features, weights, options));
  check_matrix(backend, out, "the output", queries.rows, features.cols);
  const Input<float> values(backend, features);
  const Input<float> factors(backend, weights);
  const Input<float> attention(backend, options.attention);
  write_output(backend, out, [&](View<float> result) {
    backend.convolve_depthwise({*geometry, *values, *factors, *attention, *bias},
                               backend.link_closest(*geometry), result);
  });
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
  Backend& backend = state_of(context).backend();
  const Geometry geometry(backend, queries, supports, table, kernel_points, extent, options.influence);
  check_depthwise(backend, *geometry, features, weights, options);
  require(options.attention.present() || !out.attention.present(),
          "the gradient of the attention was asked for, but there is no attention");
  check_optional(backend, out.attention, "the gradient of the attention", queries.rows,
                 options.attention.cols);
  Backward backward(backend, *geometry, features, weights, gradient, {out.features, out.weights, out.bias});
  const Input<float> values(backend, features);
  const Input<float> factors(backend, weights);
  const Input<float> attention(backend, options.attention);
  Output attention_gradient(backend, out.attention);
  backend.convolve_depthwise_backward(
      {*geometry, *values, *factors, *attention}, backend.link_closest(*geometry), backward.readers(),
      backward.gradient(), {backward.features(), backward.weights(), *attention_gradient});
  backward.finish();
  attention_gradient.deliver();
}

}  // namespace kpconv
