#pragma once

/// All that a convolution of any kind gives, as one list: its result, and then its gradients.

#include <vector>

#include "operators/convolution_runs.hpp"
#include "support/catch.hpp"

namespace kpconv::test {

inline Floats result_gradient(const ConvolutionCase& layer) {
  return random_floats(layer.queries.rows(), layer.values.weights.cols(), 1, 11);
}

template <class Matrix>
std::vector<Matrix> listed(const Matrix& result, const Variables<Matrix>& gradients) {
  return {result,         gradients.features, gradients.weights,
          gradients.bias, gradients.offsets,  gradients.attention};
}

inline std::vector<Floats> results_of(Context& context, const ConvolutionCase& layer) {
  return listed(run_forward(context, layer), run_backward(context, layer, result_gradient(layer)));
}

inline void check_results(Context& context, const ConvolutionCase& layer) {
  const std::vector<Floats> found = results_of(context, layer);
  const std::vector<Doubles> expected =
      listed(oracle::convolve(layer), oracle::gradients(layer, result_gradient(layer)));
  for (size_t index = 0; index < found.size(); ++index) {
    CAPTURE(index);
    check_close(found[index], expected[index]);
  }
}

}  // namespace kpconv::test
