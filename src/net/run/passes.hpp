#pragma once

/// From a network's plain graph to the fused steps that a back end runs.

#include <vector>

#include "net/run/geometry.hpp"

namespace kpconv {

/// One call to a back end. It reads and writes values, which are feature matrices. Value i is what node i
/// gives, and later ones are the passes' own.
struct Step {
  enum class Kind { convolution, depthwise, linear, normalize, max_pool, cell_pool, gather, global_average };

  Kind kind = Kind::linear;
  const Node* node =
      nullptr;  ///< For its options and kernel points. In `normalize`, only a group norm has one.
  int input = unset;
  int second_input = unset;  ///< Offsets or attention.
  int output = unset;
  int table = unset;
  int links = unset;         ///< depthwise: the same for steps that share their table and kernel.
  int64_t first_column = 0;  ///< gather: a concatenation is two steps with one output.

  /// With the norms folded in: `[K * Cin, Cout]`, `[K, C]` in `depthwise`, and `[1, C]` or nothing in
  /// `normalize`.
  std::vector<float> weights;
  std::vector<float> bias;
  int residual = unset;
  int residual_table = unset;
  float negative_slope = 1;

  std::vector<int> last_values;  ///< What no later step reads.
  std::vector<int> last_tables;
  std::vector<int> last_links;
  int overwritten = unset;  ///< The value whose memory the output takes.
  int reserved = unset;     ///< A later value whose memory is taken before this step.
};

struct Program {
  std::vector<NodeShape> values;
  std::vector<TableSpec> tables;
  int link_count = 0;
  std::vector<Step> steps;
};

/// The steps that give the nodes `results`. Folds norms and biases into weights, fuses residuals and
/// activations into the steps before them, moves the decoder's GEMMs to the coarse level, and marks where
/// memory is free again. The steps point into `network`.
Program compile(const Network& network, const std::vector<int>& results);

}  // namespace kpconv
