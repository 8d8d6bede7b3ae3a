#pragma once

#include "core/backend/arrays.hpp"

namespace kpconv {

/// `Σ weight[label] * -log softmax(row)[label]`. A row whose label is outside `[0, C)` counts for nothing.
struct CrossEntropyArgs {
  View<const float> logits;
  View<const int32_t> labels;
  View<const float> class_weights;  ///< `[1, C]`, with any divisor in them.
  View<float> loss;                 ///< `[1, 1]`
  View<float> gradient;
};

/// For rows whose class is known only to be one of a set: `Σ weight * -log Σ softmax(row)[class]` over the
/// set. A row whose set is outside `[0, S)` counts for nothing.
struct SetCrossEntropyArgs {
  View<const float> logits;
  View<const int32_t> set_of_rows;
  View<const float>
      sets;          ///< `[S, C]`, dense: the set's weight, above 0, for each of its classes, and else 0.
  View<float> loss;  ///< `[1, 1]`
  View<float> gradient;
};

/// `m = β₁ m + (1 - β₁) g`, `v = β₂ v + (1 - β₂) g²`, `x = decay * x - rate * m / (sqrt(v) + epsilon)`. The
/// caller folds the bias corrections into the rate and epsilon.
struct AdamStep {
  float first_beta = 0;
  float second_beta = 0;
  float decay = 1;
  float rate = 0;
  float epsilon = 0;
};

/// All four arrays have one shape and no stride.
struct AdamStepArgs {
  AdamStep step;
  View<const float> gradient;
  View<float> first_moment;
  View<float> second_moment;
  View<float> values;
};

class TrainingOps {
 public:
  virtual ~TrainingOps() = default;
  virtual void cross_entropy(const CrossEntropyArgs& args) = 0;
  virtual void set_cross_entropy(const SetCrossEntropyArgs& args) = 0;
  virtual void adam_step(const AdamStepArgs& args) = 0;
};

}  // namespace kpconv
