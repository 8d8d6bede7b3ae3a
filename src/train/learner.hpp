#pragma once

#include "net/run/differentiator.hpp"
#include "train/data/sampler.hpp"

namespace kpconv {

/// A network's weights on the device, and AdamW to improve them.
class Learner {
 public:
  /// `optimizer_state` is empty, or what an earlier learner gave. The network outlives this.
  Learner(Backend& backend, const Network& network, const std::map<std::string, Tensor>& optimizer_state);

  struct Settings {
    double rate = 0;
    double weight_decay = 0;
    double balance = 0;        ///< As in `TrainingOptions`.
    bool fresh_norms = false;  ///< Whether the running statistics began as mere placeholders.
  };

  /// Queues step `number`, counted from 1, with a pass through the network for each of `passes`. If those
  /// bring their pyramids, it waits for nothing.
  void step(const std::vector<Samples>& passes, int64_t number, const Settings& settings);

  /// Of the last step, before it changed the weights. Waits for the device.
  double loss() { return pass_.loss(); }

  std::map<std::string, Tensor> tensors();
  std::map<std::string, Tensor> optimizer_state();

 private:
  struct Trained {
    Array<float> first_moment;
    Array<float> second_moment;
    double rate_factor = 1;
  };

  Backend& backend_;
  const Network& network_;
  Differentiator pass_;
  std::map<std::string, Trained> trained_;
};

/// A short linear rise to 1, then half a cosine down to 0 as `done` reaches 1.
double scheduled_rate(double done);

}  // namespace kpconv
