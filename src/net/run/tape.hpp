#pragma once

/// From a network's plain graph to steps that can be differentiated. Unlike `compile`, it folds nothing into
/// the weights, since they change.

#include <optional>
#include <vector>

#include "net/run/geometry.hpp"

namespace kpconv {

/// One layer, or a norm, a sum and an activation together. Values are numbered as in a `Program`.
struct TapeStep {
  const Node* node = nullptr;  ///< Null for a sum or an activation that follows no norm.
  int input = unset;
  int second_input = unset;
  int output = unset;
  std::optional<TableSpec> table;  ///< In a linear layer it picks the residual's rows.
  std::optional<LinkSpec> links;
  int residual = unset;
  float negative_slope = 1;
  int64_t first_column = 0;     ///< A linear layer reads its weight's columns from here on.
  bool frees_residual = false;  ///< Nothing reads it again, forward or backward.

  /// The step that gives the input again on the way back, where that costs less than keeping it.
  int remakes_input = unset;

  bool normalizes() const {
    return node == nullptr || node->op == Op::batch_norm || node->op == Op::group_norm ||
           node->op == Op::bias;
  }
};

struct Tape {
  std::vector<NodeShape> values;
  std::vector<TapeStep> steps;
};

/// Every node in `results` keeps a value of its own. The steps point into `network`.
Tape record_tape(const Network& network, const std::vector<int>& results);

}  // namespace kpconv
