#include "net/passes.hpp"

#include <algorithm>
#include <cmath>

namespace kpconv {
namespace {

using Kind = Step::Kind;

/// A point's own cell has a coarse point, within the cell's diagonal.
constexpr double upsampling_reach = 1.75;

std::vector<float> transposed(const Tensor& matrix) {
  const int64_t rows = matrix.shape[0];
  const int64_t cols = matrix.shape[1];
  std::vector<float> result(matrix.values.size());
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t col = 0; col < cols; ++col) result[col * rows + row] = matrix.values[row * cols + col];
  }
  return result;
}

/// Turns nodes into steps in order, folding each into the product before it where it can.
class Lowering {
 public:
  explicit Lowering(const Network& network)
      : network_(network), readers_(network.nodes.size()), program_{.values = check_network(network)} {
    for (const Node& node : network.nodes) {
      for (const int input : node.inputs) ++readers_[input];
    }
    for (int value = 1; value < std::ssize(network.nodes); ++value) lower(network.nodes[value], value);
    program_.result = static_cast<int>(network.nodes.size()) - 1;
  }

  Program take() { return std::move(program_); }

 private:
  /// How far a product's epilogue must still be unused.
  enum class Needs { no_activation, no_residual };

  void lower(const Node& node, int value) {
    const int input = node.inputs[0];
    const auto add_step = [&](Kind kind) -> Step& {
      return program_.steps.emplace_back(Step{.kind = kind, .node = &node, .input = input, .output = value});
    };
    switch (node.op) {
      case Op::input:
        break;
      case Op::convolution:
        add_step(Kind::convolution).table = table_between(value, input, node.radius);
        program_.steps.back().weights = network_.tensor(node, "weights").values;
        break;
      case Op::linear:
        add_step(Kind::linear).weights = transposed(network_.tensor(node, "weight"));
        break;
      case Op::batch_norm:
        fold_batch_norm(node, extend(input, value, Needs::no_residual));
        break;
      case Op::bias:
        fold_bias(node, extend(input, value, Needs::no_activation));
        break;
      case Op::leaky_relu:
        extend(input, value, Needs::no_activation).negative_slope = static_cast<float>(node.negative_slope);
        break;
      case Op::add: {
        const bool first = open_product(input, Needs::no_residual) != program_.steps.end();
        extend(node.inputs[first ? 0 : 1], value, Needs::no_residual).residual = node.inputs[first ? 1 : 0];
        break;
      }
      case Op::concat:
        add_step(Kind::gather);
        add_step(Kind::gather).input = node.inputs[1];
        program_.steps.back().first_column = program_.values[input].channels;
        break;
      case Op::max_pool:
        add_step(Kind::max_pool).table = table_between(value, input, node.radius);
        break;
      case Op::upsample:
        add_step(Kind::gather).table =
            table_between(value, input, upsampling_reach * network_.cells[program_.values[input].level]);
        break;
      case Op::global_average:
        add_step(Kind::global_average);
        break;
    }
  }

  int table_between(int queries, int supports, double radius) {
    const TableSpec spec{program_.values[queries].level, program_.values[supports].level,
                         static_cast<float>(radius)};
    auto found = std::ranges::find(program_.tables, spec);
    if (found == program_.tables.end()) found = program_.tables.insert(found, spec);
    return static_cast<int>(found - program_.tables.begin());
  }

  std::vector<Step>::iterator open_product(int value, Needs needs) {
    return std::ranges::find_if(program_.steps, [&](const Step& step) {
      return step.output == value && readers_[value] == 1 && !step.weights.empty() &&
             step.negative_slope == 1 && (needs == Needs::no_activation || step.residual == none);
    });
  }

  /// Makes the product that gave `input` give `value` instead, as the last step, so that a residual is ready
  /// for it. Where there is none to extend, a product with the identity stands in.
  Step& extend(int input, int value, Needs needs) {
    const int64_t channels = program_.values[value].channels;
    const auto product = open_product(input, needs);
    if (product != program_.steps.end()) {
      std::rotate(product, product + 1, program_.steps.end());
    } else {
      Step& identity = program_.steps.emplace_back(Step{.input = input});
      identity.weights.resize(channels * channels);
      for (int64_t c = 0; c < channels; ++c) identity.weights[c * channels + c] = 1;
    }
    Step& step = program_.steps.back();
    step.output = value;
    step.bias.resize(channels);
    return step;
  }

  void fold_bias(const Node& node, Step& step) const {
    std::ranges::transform(step.bias, network_.tensor(node, "bias").values, step.bias.begin(), std::plus());
  }

  void fold_batch_norm(const Node& node, Step& step) const {
    const auto values = [&](const char* role) { return network_.tensor(node, role).values.data(); };
    const float* weight = values("weight");
    const float* bias = values("bias");
    const float* mean = values("running_mean");
    const float* variance = values("running_var");
    std::vector<double> scales(step.bias.size());
    for (size_t c = 0; c < scales.size(); ++c) {
      scales[c] = weight[c] / std::sqrt(variance[c] + node.epsilon);
      step.bias[c] = static_cast<float>((double{step.bias[c]} - mean[c]) * scales[c] + bias[c]);
    }
    for (size_t first = 0; first < step.weights.size(); first += scales.size()) {
      for (size_t c = 0; c < scales.size(); ++c) {
        step.weights[first + c] = static_cast<float>(step.weights[first + c] * scales[c]);
      }
    }
  }

  const Network& network_;
  std::vector<int> readers_;
  Program program_;
};

/// `[upsample(a), b] W` is `upsample(a W_a) + b W_b`: fewer rows to multiply, and nothing to concatenate.
void multiply_before_upsampling(const Network& network, Program& program) {
  for (size_t index = 0; index < program.steps.size(); ++index) {
    Step& fine = program.steps[index];
    if (fine.kind != Kind::linear || fine.residual != none) continue;
    const Node& concat = network.nodes[fine.input];
    if (concat.op != Op::concat || network.nodes[concat.inputs[0]].op != Op::upsample) continue;
    const Step& upsampling = *std::ranges::find(program.steps, concat.inputs[0], &Step::output);

    const NodeShape source = program.values[upsampling.input];
    const int64_t outputs = program.values[fine.output].channels;
    const auto split = fine.weights.begin() + source.channels * outputs;
    Step coarse{.input = upsampling.input,
                .output = static_cast<int>(program.values.size()),
                .weights = {fine.weights.begin(), split}};
    program.values.push_back({source.level, outputs});
    fine.weights.erase(fine.weights.begin(), split);
    fine.input = concat.inputs[1];
    fine.residual = coarse.output;
    fine.residual_table = upsampling.table;
    program.steps.insert(program.steps.begin() + static_cast<int64_t>(index++), std::move(coarse));
  }
}

/// Walks backwards: a step is dead if nothing after it read its output, and a first sighting is a last use.
void drop_dead_steps_and_mark_last_uses(Program& program) {
  std::vector<bool> value_read(program.values.size());
  std::vector<bool> table_read(program.tables.size());
  const auto note = [](int index, std::vector<bool>& read, std::vector<int>& last) {
    if (index == none || read[index]) return false;
    read[index] = true;
    last.push_back(index);
    return true;
  };
  value_read[program.result] = true;
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    if (!value_read[step->output]) continue;
    note(step->input, value_read, step->last_values);
    step->overwrites_residual = note(step->residual, value_read, step->last_values) && step->residual != 0 &&
                                step->residual_table == none;
    note(step->table, table_read, step->last_tables);
    note(step->residual_table, table_read, step->last_tables);
  }
  std::erase_if(program.steps, [&](const Step& step) { return !value_read[step.output]; });
}

}  // namespace

Program compile(const Network& network) {
  Program program = Lowering(network).take();
  multiply_before_upsampling(network, program);
  drop_dead_steps_and_mark_last_uses(program);
  return program;
}

}  // namespace kpconv
