#include "net/run/tape.hpp"

#include <algorithm>

namespace kpconv {
namespace {

/// A GEMM with this many outputs for each input is cheap for its size.
constexpr int64_t remade_widening = 4;

class Recorder {
 public:
  Recorder(const Network& network, const std::vector<int>& results)
      : network_(network), readers_(network.reader_counts(results)), tape_{.values = network.shapes} {
    for (int value = 1; value < std::ssize(network.nodes); ++value) record(network.nodes[value], value);
    for (TapeStep& step : tape_.steps) mark_savings(step);
  }

  Tape take() { return std::move(tape_); }

 private:
  void record(const Node& node, int value) {
    const int input = node.inputs[0];
    if (node.op == Op::leaky_relu) {
      extend(input, value, false).negative_slope = static_cast<float>(node.negative_slope);
    } else if (node.op == Op::add) {
      const bool first = open_norm(input, true) != tape_.steps.end();
      extend(node.inputs[first ? 0 : 1], value, true).residual = node.inputs[first ? 1 : 0];
    } else if (node.op == Op::linear && joins_upsampling(input)) {
      multiply_before_upsampling(node, value);
    } else {
      TapeStep& step =
          tape_.steps.emplace_back(TapeStep{.node = &node,
                                            .input = input,
                                            .second_input = node.inputs.size() > 1 ? node.inputs[1] : unset,
                                            .output = value});
      if (reads_neighbors(node.op) || upsamples(node.op) || node.op == Op::cell_pool)
        step.table = table_of(network_, value);
      if (node.op == Op::depthwise_convolution) step.links = links_of(network_, value);
    }
  }

  std::vector<TapeStep>::iterator open_norm(int value, bool for_residual) {
    return std::ranges::find_if(tape_.steps, [&](const TapeStep& step) {
      return step.output == value && readers_[value] == 1 && step.normalizes() && step.negative_slope == 1 &&
             (!for_residual || step.residual == unset);
    });
  }

  /// Makes the norm that gave `input` give `value` instead, as the last step, or adds a step that only
  /// copies.
  TapeStep& extend(int input, int value, bool for_residual) {
    const auto norm = open_norm(input, for_residual);
    if (norm == tape_.steps.end()) {
      tape_.steps.push_back({.input = input});
    } else {
      std::rotate(norm, norm + 1, tape_.steps.end());
    }
    tape_.steps.back().output = value;
    return tape_.steps.back();
  }

  void mark_savings(TapeStep& step) const {
    const auto writer = [&](int value) { return std::ranges::find(tape_.steps, value, &TapeStep::output); };
    if (step.residual > 0) {
      // An activation's gradient needs the signs of its result.
      step.frees_residual =
          step.table || (readers_[step.residual] == 1 && writer(step.residual)->negative_slope == 1);
    }
    if (!step.normalizes() || step.input == 0 || readers_[step.input] != 1) return;
    const auto source = writer(step.input);
    const bool widens =
        tape_.values[step.input].channels >= remade_widening * tape_.values[source->input].channels;
    if (widens && !source->normalizes() && source->node->op == Op::linear && source->residual == unset) {
      step.remakes_input = static_cast<int>(source - tape_.steps.begin());
    }
  }

  bool joins_upsampling(int value) const {
    const Node& node = network_.nodes[value];
    return node.op == Op::concat && readers_[value] == 1 && upsamples(network_.nodes[node.inputs[0]].op) &&
           readers_[node.inputs[0]] == 1;
  }

  /// `[upsample(a), b] W` is `upsample(a W_a) + b W_b`.
  void multiply_before_upsampling(const Node& node, int value) {
    const Node& concat = network_.nodes[node.inputs[0]];
    const int upsampled = concat.inputs[0];
    std::erase_if(tape_.steps, [&](const TapeStep& step) {
      return step.output == upsampled || step.output == node.inputs[0];
    });
    const int source = network_.nodes[upsampled].inputs[0];
    const auto coarse = static_cast<int>(tape_.values.size());
    tape_.values.push_back({network_.shapes[source].level, network_.shapes[value].channels});
    tape_.steps.push_back({.node = &node, .input = source, .output = coarse});
    tape_.steps.push_back({.node = &node,
                           .input = concat.inputs[1],
                           .output = value,
                           .table = table_of(network_, upsampled),
                           .residual = coarse,
                           .first_column = network_.shapes[source].channels});
  }

  const Network& network_;
  std::vector<int> readers_;
  Tape tape_;
};

}  // namespace

Tape record_tape(const Network& network, const std::vector<int>& results) {
  return Recorder(network, results).take();
}

}  // namespace kpconv
