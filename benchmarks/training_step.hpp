#pragma once

#include "suite.hpp"
#include "train/learner.hpp"

namespace kpconv::bench {

/// What `train` does in a step, with one sample: the raw points under the crop, turned and disturbed. Their
/// class follows from their height.
class TrainingStep {
 public:
  TrainingStep(Suite& suite, const Workload& workload);

  RawSamples sample() const { return sampler_.draw(state_of(context_).threads, 1, 1)[0]; }

  /// Returns the loss.
  double run();

 private:
  Context& context_;
  Network network_;
  std::unique_ptr<TrainingData> data_;
  Sampler sampler_;
  std::optional<Learner> learner_;  ///< Made by the first step, so that its memory counts as that step's.
  int64_t steps_ = 0;
};

}  // namespace kpconv::bench
