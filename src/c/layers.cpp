/// The convolutions, the other layers, and their gradients.

#include "c/handles.hpp"
#include "ops/any_type.hpp"

using namespace kpconv;
using namespace kpconv::c;

namespace {

View<const float> features_in(const kpconv_matrix* features) { return view(features, "the features"); }
View<const float> weights_in(const kpconv_matrix* weights) { return view(weights, "the weights"); }
View<const float> offsets_in(const kpconv_matrix* offsets) { return view(offsets, "the offsets"); }
View<const float> gradient_in(const kpconv_matrix* gradient) { return view(gradient, "the gradient"); }
View<const int32_t> table_in(const kpconv_matrix* table) {
  return view<int32_t>(table, "the neighbour table");
}
View<const int32_t> inverse_in(const kpconv_matrix* inverse) { return view<int32_t>(inverse, "the inverse"); }
View<float> output(const kpconv_matrix* out) { return view(out, "the output"); }
CellPooling pooling_of(kpconv_pooling pooling) { return enum_of(pooling, CellPooling::mean, "pooling"); }

Features typed_features(const kpconv_matrix* features) { return typed_view(features, "the features"); }
Features typed_gradient(const kpconv_matrix* gradient) { return typed_view(gradient, "the gradient"); }
FeaturesOut typed_output(const kpconv_matrix* out) { return typed_view(out, "the output"); }

any_type::Layer layer_of(const kpconv_matrix* queries, const kpconv_matrix* supports,
                         const kpconv_matrix* table, const kpconv_matrix* features,
                         const kpconv_matrix* kernel_points, const kpconv_matrix* weights, double extent) {
  return {view(queries, "the queries"),
          view(supports, "the supports"),
          table_in(table),
          typed_features(features),
          view(kernel_points, "the kernel points"),
          weights_in(weights),
          extent};
}

ConvolveOptions convolve_options(const kpconv_convolve_options* given) {
  const auto options = read_options(given);
  return {influence_of(options.influence), aggregation_of(options.aggregation), options.count_normalized != 0,
          optional_view(options.bias, "the bias")};
}

DepthwiseOptions depthwise_options(const kpconv_depthwise_options* given) {
  const auto options = read_options(given);
  return {influence_of(options.influence), optional_view(options.attention, "the attention"),
          optional_view(options.bias, "the bias")};
}

/// What a layer has beside its features, weights and bias.
enum class Extra { none, offsets, attention };

any_type::Gradients typed_gradients(const kpconv_gradients* given, Extra extra = Extra::none) {
  const auto out = read_options(&required(given, "the output"));
  check_argument(out.offsets == nullptr || extra == Extra::offsets, "this layer",
                 "has no offsets to give a gradient for");
  check_argument(out.attention == nullptr || extra == Extra::attention, "this layer",
                 "has no attention to give a gradient for");
  return {out.features == nullptr ? FeaturesOut() : typed_view(out.features, "the gradient of the features"),
          optional_view(out.weights, "the gradient of the weights"),
          optional_view(out.bias, "the gradient of the bias"),
          optional_view(out.offsets, "the gradient of the offsets"),
          optional_view(out.attention, "the gradient of the attention")};
}

LayerGradients gradients_out(const kpconv_gradients* given) {
  const any_type::Gradients out = typed_gradients(given);
  return {optional_view(read_options(given).features, "the gradient of the features"), out.weights, out.bias};
}

KernelPointOptions kernel_point_options(const kpconv_kernel_point_options* given) {
  const auto options = read_options(given);
  KernelPointOptions chosen{
      .seed = options.seed,
      .turn = options.unturned == 0,
      .fixed = enum_of(options.fixed, FixedPoints::verticals, "choice of fixed points")};
  if (options.noise != nullptr) chosen.noise = *options.noise;
  return chosen;
}

}  // namespace

kpconv_status kpconv_prepare_table(kpconv_context* context, const kpconv_matrix* table, int64_t support_count,
                                   const kpconv_matrix** result) {
  return give_result(result, [&](Storage& storage) {
    return matrix_of(storage.keep(NeighborTable(InUse(context), table_in(table), support_count)).view());
  });
}

kpconv_status kpconv_pack_weights(kpconv_context* context, const kpconv_matrix* weights, int64_t kernel_size,
                                  const kpconv_matrix** result) {
  return give_result(result, [&](Storage& storage) {
    return matrix_of(storage.keep(PackedWeights(InUse(context), weights_in(weights), kernel_size)).view());
  });
}

kpconv_status kpconv_convolve(kpconv_context* context, const kpconv_matrix* queries,
                              const kpconv_matrix* supports, const kpconv_matrix* table,
                              const kpconv_matrix* features, const kpconv_matrix* kernel_points,
                              const kpconv_matrix* weights, double extent,
                              const kpconv_convolve_options* options, const kpconv_matrix* out) {
  return guarded([&] {
    any_type::convolve(InUse(context),
                       layer_of(queries, supports, table, features, kernel_points, weights, extent),
                       convolve_options(options), typed_output(out));
  });
}

kpconv_status kpconv_convolve_backward(kpconv_context* context, const kpconv_matrix* queries,
                                       const kpconv_matrix* supports, const kpconv_matrix* table,
                                       const kpconv_matrix* features, const kpconv_matrix* kernel_points,
                                       const kpconv_matrix* weights, double extent,
                                       const kpconv_convolve_options* options, const kpconv_matrix* gradient,
                                       const kpconv_gradients* out) {
  return guarded([&] {
    any_type::convolve_backward(InUse(context),
                                layer_of(queries, supports, table, features, kernel_points, weights, extent),
                                convolve_options(options), typed_gradient(gradient), typed_gradients(out));
  });
}

kpconv_status kpconv_convolve_deformable(kpconv_context* context, const kpconv_matrix* queries,
                                         const kpconv_matrix* supports, const kpconv_matrix* table,
                                         const kpconv_matrix* features, const kpconv_matrix* kernel_points,
                                         const kpconv_matrix* weights, const kpconv_matrix* offsets,
                                         double extent, const kpconv_convolve_options* options,
                                         const kpconv_matrix* out) {
  return guarded([&] {
    any_type::convolve_deformable(
        InUse(context), layer_of(queries, supports, table, features, kernel_points, weights, extent),
        offsets_in(offsets), convolve_options(options), typed_output(out));
  });
}

kpconv_status kpconv_convolve_deformable_backward(
    kpconv_context* context, const kpconv_matrix* queries, const kpconv_matrix* supports,
    const kpconv_matrix* table, const kpconv_matrix* features, const kpconv_matrix* kernel_points,
    const kpconv_matrix* weights, const kpconv_matrix* offsets, double extent,
    const kpconv_convolve_options* options, const kpconv_matrix* gradient, const kpconv_gradients* out) {
  return guarded([&] {
    any_type::convolve_deformable_backward(
        InUse(context), layer_of(queries, supports, table, features, kernel_points, weights, extent),
        offsets_in(offsets), convolve_options(options), typed_gradient(gradient),
        typed_gradients(out, Extra::offsets));
  });
}

kpconv_status kpconv_deformation_loss(kpconv_context* context, const kpconv_matrix* queries,
                                      const kpconv_matrix* supports, const kpconv_matrix* table,
                                      const kpconv_matrix* kernel_points, const kpconv_matrix* offsets,
                                      double extent, double repulse_extent, const kpconv_matrix* terms,
                                      const kpconv_matrix* offset_gradient) {
  return guarded([&] {
    deformation_loss(InUse(context), view(queries, "the queries"), view(supports, "the supports"),
                     table_in(table), view(kernel_points, "the kernel points"), offsets_in(offsets), extent,
                     repulse_extent, view(terms, "the terms"),
                     optional_view(offset_gradient, "the gradient of the offsets"));
  });
}

kpconv_status kpconv_convolve_depthwise(kpconv_context* context, const kpconv_matrix* queries,
                                        const kpconv_matrix* supports, const kpconv_matrix* table,
                                        const kpconv_matrix* features, const kpconv_matrix* kernel_points,
                                        const kpconv_matrix* weights, double extent,
                                        const kpconv_depthwise_options* options, const kpconv_matrix* out) {
  return guarded([&] {
    any_type::convolve_depthwise(InUse(context),
                                 layer_of(queries, supports, table, features, kernel_points, weights, extent),
                                 depthwise_options(options), typed_output(out));
  });
}

kpconv_status kpconv_convolve_depthwise_backward(kpconv_context* context, const kpconv_matrix* queries,
                                                 const kpconv_matrix* supports, const kpconv_matrix* table,
                                                 const kpconv_matrix* features,
                                                 const kpconv_matrix* kernel_points,
                                                 const kpconv_matrix* weights, double extent,
                                                 const kpconv_depthwise_options* options,
                                                 const kpconv_matrix* gradient, const kpconv_gradients* out) {
  return guarded([&] {
    any_type::convolve_depthwise_backward(
        InUse(context), layer_of(queries, supports, table, features, kernel_points, weights, extent),
        depthwise_options(options), typed_gradient(gradient), typed_gradients(out, Extra::attention));
  });
}

kpconv_status kpconv_make_kernel_points(kpconv_context* context, int64_t count, double radius,
                                        const kpconv_kernel_point_options* options,
                                        const kpconv_matrix** result) {
  return give_result(result, [&](Storage& storage) {
    const InUse call(context);
    return storage.matrix(make_kernel_points(count, radius, kernel_point_options(options)));
  });
}

kpconv_status kpconv_make_shell_kernel_points(kpconv_context* context, const kpconv_int64s* shell_sizes,
                                              double radius, const kpconv_kernel_point_options* options,
                                              const kpconv_matrix** result) {
  return give_result(result, [&](Storage& storage) {
    const InUse call(context);
    return storage.matrix(make_shell_kernel_points(vector_of(shell_sizes, "the shell sizes"), radius,
                                                   kernel_point_options(options)));
  });
}

kpconv_status kpconv_max_pool(kpconv_context* context, const kpconv_matrix* features,
                              const kpconv_matrix* table, kpconv_padding padding, const kpconv_matrix* out) {
  return guarded([&] {
    any_type::max_pool(InUse(context), typed_features(features), table_in(table), padding_of(padding),
                       typed_output(out));
  });
}

kpconv_status kpconv_max_pool_backward(kpconv_context* context, const kpconv_matrix* features,
                                       const kpconv_matrix* table, kpconv_padding padding,
                                       const kpconv_matrix* gradient, const kpconv_matrix* out) {
  return guarded([&] {
    any_type::max_pool_backward(InUse(context), typed_features(features), table_in(table),
                                padding_of(padding), typed_gradient(gradient), typed_output(out));
  });
}

kpconv_status kpconv_nearest_upsample(kpconv_context* context, const kpconv_matrix* features,
                                      const kpconv_matrix* table, const kpconv_matrix* out) {
  return guarded([&] {
    any_type::nearest_upsample(InUse(context), typed_features(features), table_in(table), typed_output(out));
  });
}

kpconv_status kpconv_nearest_upsample_backward(kpconv_context* context, const kpconv_matrix* table,
                                               const kpconv_matrix* gradient, const kpconv_matrix* out) {
  return guarded([&] {
    any_type::nearest_upsample_backward(InUse(context), table_in(table), typed_gradient(gradient),
                                        typed_output(out));
  });
}

kpconv_status kpconv_pool_cells(kpconv_context* context, const kpconv_matrix* features,
                                const kpconv_matrix* inverse, kpconv_pooling pooling,
                                const kpconv_matrix* out) {
  return guarded([&] {
    pool_cells(InUse(context), features_in(features), inverse_in(inverse), pooling_of(pooling), output(out));
  });
}

kpconv_status kpconv_pool_cells_backward(kpconv_context* context, const kpconv_matrix* features,
                                         const kpconv_matrix* inverse, kpconv_pooling pooling,
                                         const kpconv_matrix* gradient, const kpconv_matrix* out) {
  return guarded([&] {
    pool_cells_backward(InUse(context), features_in(features), inverse_in(inverse), pooling_of(pooling),
                        gradient_in(gradient), output(out));
  });
}

kpconv_status kpconv_linear(kpconv_context* context, const kpconv_matrix* features,
                            const kpconv_matrix* weights, const kpconv_matrix* bias,
                            const kpconv_matrix* out) {
  return guarded([&] {
    any_type::linear(InUse(context), typed_features(features), weights_in(weights),
                     optional_view(bias, "the bias"), typed_output(out));
  });
}

kpconv_status kpconv_linear_backward(kpconv_context* context, const kpconv_matrix* features,
                                     const kpconv_matrix* weights, const kpconv_matrix* gradient,
                                     const kpconv_gradients* out) {
  return guarded([&] {
    any_type::linear_backward(InUse(context), typed_features(features), weights_in(weights),
                              typed_gradient(gradient), typed_gradients(out));
  });
}

kpconv_status kpconv_global_average(kpconv_context* context, const kpconv_matrix* features,
                                    const kpconv_int64s* lengths, const kpconv_matrix* out) {
  return guarded([&] {
    global_average(InUse(context), features_in(features), vector_of(lengths, "the lengths"), output(out));
  });
}

kpconv_status kpconv_global_average_backward(kpconv_context* context, const kpconv_int64s* lengths,
                                             const kpconv_matrix* gradient, const kpconv_matrix* out) {
  return guarded([&] {
    global_average_backward(InUse(context), vector_of(lengths, "the lengths"), gradient_in(gradient),
                            output(out));
  });
}

kpconv_status kpconv_group_norm(kpconv_context* context, const kpconv_matrix* features, int64_t groups,
                                const kpconv_norm_options* options, const kpconv_matrix* out) {
  return guarded(
      [&] { group_norm(InUse(context), features_in(features), groups, norm_options(options), output(out)); });
}

kpconv_status kpconv_group_norm_backward(kpconv_context* context, const kpconv_matrix* features,
                                         int64_t groups, const kpconv_norm_options* options,
                                         const kpconv_matrix* gradient, const kpconv_gradients* out) {
  return guarded([&] {
    group_norm_backward(InUse(context), features_in(features), groups, norm_options(options),
                        gradient_in(gradient), gradients_out(out));
  });
}

kpconv_status kpconv_batch_norm(kpconv_context* context, const kpconv_matrix* features,
                                const kpconv_matrix* mean, const kpconv_matrix* variance,
                                const kpconv_norm_options* options, const kpconv_matrix* out) {
  return guarded([&] {
    batch_norm(InUse(context), features_in(features), view(mean, "the mean"), view(variance, "the variance"),
               norm_options(options), output(out));
  });
}

kpconv_status kpconv_batch_norm_backward(kpconv_context* context, const kpconv_matrix* features,
                                         const kpconv_matrix* mean, const kpconv_matrix* variance,
                                         const kpconv_norm_options* options, const kpconv_matrix* gradient,
                                         const kpconv_gradients* out) {
  return guarded([&] {
    batch_norm_backward(InUse(context), features_in(features), view(mean, "the mean"),
                        view(variance, "the variance"), norm_options(options), gradient_in(gradient),
                        gradients_out(out));
  });
}

kpconv_status kpconv_batch_norm_training(kpconv_context* context, const kpconv_matrix* features,
                                         const kpconv_matrix* running_mean,
                                         const kpconv_matrix* running_variance, double momentum,
                                         const kpconv_norm_options* options, const kpconv_matrix* out) {
  return guarded([&] {
    batch_norm_training(InUse(context), features_in(features),
                        {optional_view(running_mean, "the running mean"),
                         optional_view(running_variance, "the running variance"), momentum},
                        norm_options(options), output(out));
  });
}

kpconv_status kpconv_batch_norm_training_backward(kpconv_context* context, const kpconv_matrix* features,
                                                  const kpconv_norm_options* options,
                                                  const kpconv_matrix* gradient,
                                                  const kpconv_gradients* out) {
  return guarded([&] {
    batch_norm_training_backward(InUse(context), features_in(features), norm_options(options),
                                 gradient_in(gradient), gradients_out(out));
  });
}
