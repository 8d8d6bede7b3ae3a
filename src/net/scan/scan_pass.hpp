#pragma once

/// The two ways from a raw scan to its labels.

#include <memory>
#include <vector>

#include "core/context_state.hpp"
#include "net/graph/network.hpp"

namespace kpconv {

/// A `ScanOptions`, checked against its model.
struct ScanPlan {
  std::shared_ptr<const Network> network;
  int64_t max_points = 0;
  int64_t columns = 0;
  std::vector<ScanFeature> features;
  std::vector<int64_t> level_points;
  std::vector<int32_t> codes;
};

/// Its arguments are checked.
class ScanPass {
 public:
  virtual ~ScanPass() = default;
  virtual void label(detail::ContextState& context, View<const float> scan, View<int32_t> labels) = 0;
  virtual void check(detail::ContextState& /*context*/) {}
};

/// Null unless the back end has typed kernels for all of the network. The plan must outlive either pass.
std::unique_ptr<ScanPass> record_scan_pass(detail::ContextState& context, const ScanPlan& plan);

/// Calls one operator after the other, on any back end.
std::unique_ptr<ScanPass> make_stepwise_pass(const ScanPlan& plan);

[[noreturn]] void refuse_crowded_level(const ScanPlan& plan);

}  // namespace kpconv
