#pragma once

/// Makes cases of convolutions, and runs them through the public calls.

#include "operators/convolution_oracle.hpp"

namespace kpconv::test {

enum class LayerKind { rigid, deformable, modulated, depthwise, attentive };

struct LayerShape {
  std::int64_t queries, supports, neighbors, kernel_size, inputs;
  std::int64_t outputs;  ///< Of a depthwise layer, the attention's entries for each kernel point.
};

/// With a bias, both kinds of padding, empty rows, and points that are not finite.
ConvolutionCase random_case(LayerKind kind, const LayerShape& shape, const ConvolveOptions& options = {});

enum class Placement {
  host,
  /// On the device, as the leading columns of wider arrays. The gaps of inputs hold NaN, and those of outputs
  /// are checked.
  strided,
};

Floats run_forward(Context& context, const ConvolutionCase& layer, Placement placement = Placement::host);

/// Asks for the gradients of the variables that `wanted` has, by default all of the layer's.
Variables<Floats> run_backward(Context& context, const ConvolutionCase& layer, const Floats& gradient,
                               Placement placement = Placement::host,
                               const Variables<Floats>* wanted = nullptr);

struct RegularizerResult {
  Floats terms;
  Floats offset_gradient;
};

RegularizerResult run_regularizer(Context& context, const ConvolutionCase& layer, double repulse_extent,
                                  Placement placement = Placement::host);

}  // namespace kpconv::test
