#pragma once

/// From a network's plain graph to the fused steps that a back end runs.

#include <vector>

#include "net/network.hpp"

namespace kpconv {

constexpr int none = -1;

/// A neighbour table. Its cap is the limit of the supports' level, or 1 for an upsampling.
struct TableSpec {
  int query_level = 0;
  int support_level = 0;
  float radius = 0;

  bool upsamples() const { return support_level > query_level; }
  bool operator==(const TableSpec&) const = default;
};

/// One call to a back end. It reads and writes values, which are feature matrices; value 0 is the input.
struct Step {
  enum class Kind { convolution, linear, max_pool, gather, global_average };

  Kind kind = Kind::linear;
  const Node* node = nullptr;  ///< For its options and kernel points.
  int input = none;
  int output = none;
  int table = none;
  int64_t first_column = 0;  ///< gather: a concatenation is two steps with one output.

  std::vector<float> weights;  ///< `[K * Cin, Cout]`, with the norms folded in.
  std::vector<float> bias;
  int residual = none;
  int residual_table = none;
  float negative_slope = 1;

  std::vector<int> last_values;  ///< What no later step reads.
  std::vector<int> last_tables;
  bool overwrites_residual = false;
};

struct Program {
  std::vector<NodeShape> values;
  std::vector<TableSpec> tables;
  std::vector<Step> steps;
  int result = none;
};

/// Folds norms and biases into weights, fuses residuals and activations into the products before them, moves
/// the decoder's products to the coarse level, and marks where memory is free again. The steps point into
/// `network`.
Program compile(const Network& network);

}  // namespace kpconv
