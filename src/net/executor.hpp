#pragma once

#include <memory>
#include <vector>

#include "core/context_state.hpp"
#include "net/passes.hpp"
#include "net/pyramid.hpp"

namespace kpconv {

/// One network, compiled and packed for one back end.
class Executor {
 public:
  Executor(Backend& backend, const Network& network);

  /// The context's executor for this network, made on first use.
  static Executor& of(detail::ContextState& context, const std::shared_ptr<const Network>& network);

  /// One forward pass. Every array is in the back end's memory.
  void run(const Batch& batch, View<const float> features, const std::vector<int>& limits,
           View<float> logits);

 private:
  /// What a step needs on the device.
  struct Constants {
    PackedWeights weights;
    Array<float> bias;
    Array<float> kernel_points;
  };

  void run_step(const Step& step, const Constants& constants);
  View<const int32_t> table(int index);
  View<const float> value(int index) const;
  View<float> output_of(const Step& step);
  void release();

  Backend& backend_;
  const Network& network_;
  Program program_;
  std::vector<Constants> constants_;

  // The pass under way. It lives here so that a warm pass allocates nothing.
  View<const float> features_;
  const std::vector<int>* limits_ = nullptr;
  View<float> logits_;
  Pyramid pyramid_;
  std::vector<Array<int32_t>> tables_;
  std::vector<Array<float>> values_;
};

}  // namespace kpconv
