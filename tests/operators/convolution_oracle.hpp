#pragma once

/// The family's convolutions in double precision, written as they are defined.

#include "operators/matrices.hpp"

namespace kpconv::test {

/// What a convolution has gradients for. Those that it lacks are empty.
template <class Matrix>
struct Variables {
  Matrix features, weights, bias, offsets, attention;
};

struct ConvolutionCase {
  Floats queries;
  Floats supports;
  Ints table;
  Floats kernel_points;
  double extent = 1;
  ConvolveOptions options;  ///< Without the bias.
  bool depthwise = false;
  Variables<Floats> values;
};

namespace oracle {

Doubles convolve(const ConvolutionCase& layer);

/// The gradients of `sum(result * gradient)`, each entry by a central difference.
Variables<Doubles> differences(const ConvolutionCase& layer, const Floats& gradient);

/// The same, and far quicker: by transposing the sums where the result is linear in a variable.
Variables<Doubles> gradients(const ConvolutionCase& layer, const Floats& gradient);

struct Regularizer {
  Doubles terms;  ///< `fit` and `repulse`.
  Doubles offset_gradient;
};

/// The gradient is by central differences.
Regularizer deformation_loss(const ConvolutionCase& layer, double repulse_extent);

}  // namespace oracle
}  // namespace kpconv::test
