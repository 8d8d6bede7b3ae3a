#pragma once

/// Between a caller's arguments and a pass through a network.

#include <string>
#include <vector>

#include "net/graph/network.hpp"
#include "ops/arguments.hpp"

namespace kpconv {

/// A caller's batch in the back end's memory, with the neighbour limits for it.
class CheckedBatch {
 public:
  CheckedBatch(detail::ContextState& state, const Network& network, View<const float> points,
               View<const float> features, const Lengths& lengths);

  Batch batch() const { return {*points_, starts_}; }
  View<const float> features() const { return *features_; }
  const std::vector<int>& limits() const { return known_limits_.empty() ? estimated_limits_ : known_limits_; }

 private:
  CloudStarts starts_;
  Input<float> points_;
  Input<float> features_;
  const std::vector<int>& known_limits_;
  std::vector<int> estimated_limits_;
};

/// Refuses a backbone, which has no logits.
int64_t logit_rows(const ModelInfo& info, int64_t points, const Lengths& lengths);

/// Refuses an unknown name.
int layer_named(const Network& network, const std::string& name);

Array<float> copy_for_caller(Context& context, Memory memory, View<const float> from);

}  // namespace kpconv
