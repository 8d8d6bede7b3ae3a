#pragma once

/// The oracle of norms, pooling and training. It takes doubles, so that it can be differentiated numerically.

#include <functional>

#include "core/backend/backend.hpp"
#include "operators/matrices.hpp"

namespace kpconv::test::oracle {

Doubles in_double(const Floats& values);

/// The gradient of `Σ layer(at) * upstream`, by central differences.
Doubles differentiate(const std::function<Doubles(const Doubles&)>& layer, const Doubles& at,
                      const Doubles& upstream);

/// Means, then biased variances.
Doubles moments(const Doubles& features, int64_t groups);

/// A matrix with no columns is absent.
struct Norm {
  Doubles features;
  int64_t measured_groups = 0;
  Doubles given_moments;
  Doubles weight;
  Doubles bias;
  Doubles residual;
  double epsilon = 1e-5;
  double negative_slope = 1;
};

struct NormGradients {
  Doubles features;
  Doubles residual;
  Doubles weight;
  Doubles bias;
};

Doubles normalize(const Norm& norm);
NormGradients normalize_backward(const Norm& norm, const Doubles& gradient);

/// The gradient of `normalize` with respect to one of its inputs, by central differences.
Doubles differentiate(const Norm& norm, Doubles Norm::*input, const Doubles& upstream);

Doubles pool_cells(const Doubles& features, const Ints& cell_of_rows, int64_t cells, Reduction reduction);
Doubles pool_cells_backward(const Doubles& features, const Ints& cell_of_rows, Reduction reduction,
                            const Doubles& gradient);
Doubles max_pool_backward(const Doubles& features, const Ints& table, Padding padding,
                          const Doubles& gradient);
Doubles global_average_backward(const Lengths& lengths, const Doubles& gradient);

Doubles multiply_transposed(const Doubles& a, const Doubles& b);

/// The loss, `[1, 1]`, and its gradient.
Doubles cross_entropy(const Doubles& logits, const Ints& labels, const Doubles& class_weights);
Doubles cross_entropy_backward(const Doubles& logits, const Ints& labels, const Doubles& class_weights);

}  // namespace kpconv::test::oracle
