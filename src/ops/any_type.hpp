#pragma once

/// The operators that also take features, and their gradients, in 16 bits. They do what their public
/// namesakes do.

#include <kpconv/convolutions.hpp>

#include "core/backend/convolution.hpp"

namespace kpconv::any_type {

struct Gradients {
  FeaturesOut features;
  View<float> weights;
  View<float> bias;
  View<float> offsets{};
  View<float> attention{};
};

/// What all convolutions begin with.
struct Layer {
  View<const float> queries;
  View<const float> supports;
  View<const int32_t> table;
  Features features;
  View<const float> kernel_points;
  View<const float> weights;
  double extent;
};

void convolve(Context& context, const Layer& layer, const ConvolveOptions& options, FeaturesOut out);
void convolve_backward(Context& context, const Layer& layer, const ConvolveOptions& options,
                       Features gradient, const Gradients& out);

void convolve_deformable(Context& context, const Layer& layer, View<const float> offsets,
                         const ConvolveOptions& options, FeaturesOut out);
void convolve_deformable_backward(Context& context, const Layer& layer, View<const float> offsets,
                                  const ConvolveOptions& options, Features gradient, const Gradients& out);

void convolve_depthwise(Context& context, const Layer& layer, const DepthwiseOptions& options,
                        FeaturesOut out);
void convolve_depthwise_backward(Context& context, const Layer& layer, const DepthwiseOptions& options,
                                 Features gradient, const Gradients& out);

void linear(Context& context, Features features, View<const float> weights, View<const float> bias,
            FeaturesOut out);
void linear_backward(Context& context, Features features, View<const float> weights, Features gradient,
                     const Gradients& out);

void max_pool(Context& context, Features features, View<const int32_t> table, Padding padding,
              FeaturesOut out);
void max_pool_backward(Context& context, Features features, View<const int32_t> table, Padding padding,
                       Features gradient, FeaturesOut out);

void nearest_upsample(Context& context, Features features, View<const int32_t> table, FeaturesOut out);
void nearest_upsample_backward(Context& context, View<const int32_t> table, Features gradient,
                               FeaturesOut out);

}  // namespace kpconv::any_type
