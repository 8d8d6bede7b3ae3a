#include "net/run/passes.hpp"

#include <algorithm>
#include <cmath>

namespace kpconv {
namespace {

using Kind = Step::Kind;

template <class T>
int index_in(std::vector<T>& list, const T& item) {
  auto found = std::ranges::find(list, item);
  if (found == list.end()) found = list.insert(found, item);
  return static_cast<int>(found - list.begin());
}

/// Turns nodes into steps in order, folding each into the step before it where it can.
class Lowering {
 public:
  Lowering(const Network& network, const std::vector<int>& results)
      : network_(network), readers_(network.reader_counts(results)), program_{.values = network.shapes} {
    for (int value = 1; value < std::ssize(network.nodes); ++value) lower(network.nodes[value], value);
    program_.link_count = static_cast<int>(links_.size());
  }

  Program take() { return std::move(program_); }

 private:
  /// What a step's epilogue must still have room for.
  enum class Room { for_bias, for_scale, for_residual };

  void lower(const Node& node, int value) {
    const int input = node.inputs[0];
    const auto add_step = [&](Kind kind) -> Step& {
      Step step{.kind = kind, .node = &node, .input = input, .output = value};
      if (reads_neighbors(node.op) || upsamples(node.op)) {
        step.table = index_in(program_.tables, table_of(network_, value));
      }
      if (is_convolution(node.op)) {
        step.weights = network_.tensor(node, "weights").values;
        if (node.inputs.size() == 2) step.second_input = node.inputs[1];
      }
      return program_.steps.emplace_back(std::move(step));
    };
    switch (node.op) {
      case Op::input:
        break;
      case Op::convolution:
      case Op::deformable_convolution:
        add_step(Kind::convolution);
        break;
      case Op::depthwise_convolution:
        add_step(Kind::depthwise).links = index_in(links_, links_of(network_, value));
        break;
      case Op::linear:
        add_step(Kind::linear).weights = transposed(network_.tensor(node, "weight")).values;
        break;
      case Op::batch_norm:
        fold_batch_norm(node, extend(input, value, Room::for_scale));
        break;
      case Op::group_norm:
        add_step(Kind::normalize).weights = network_.tensor(node, "weight").values;
        program_.steps.back().bias = network_.tensor(node, "bias").values;
        break;
      case Op::bias:
        fold_bias(node, extend(input, value, Room::for_bias));
        break;
      case Op::leaky_relu:
        extend(input, value, Room::for_bias).negative_slope = static_cast<float>(node.negative_slope);
        break;
      case Op::add: {
        const bool first = open_step(input, Room::for_residual) != program_.steps.end();
        extend(node.inputs[first ? 0 : 1], value, Room::for_residual).residual = node.inputs[first ? 1 : 0];
        break;
      }
      case Op::concat:
        add_step(Kind::gather);
        add_step(Kind::gather).input = node.inputs[1];
        program_.steps.back().first_column = program_.values[input].channels;
        break;
      case Op::max_pool:
        add_step(Kind::max_pool);
        break;
      case Op::cell_pool:
        add_step(Kind::cell_pool);
        break;
      case Op::upsample:
      case Op::cell_upsample:
        add_step(Kind::gather);
        break;
      case Op::global_average:
        add_step(Kind::global_average);
        break;
    }
  }

  static bool has_room(const Step& step, Room room) {
    if (step.negative_slope != 1) return false;
    if (step.kind == Kind::depthwise) return room != Room::for_residual;
    return (step.kind == Kind::convolution || step.kind == Kind::linear || step.kind == Kind::normalize) &&
           (room == Room::for_bias || step.residual == unset);
  }

  std::vector<Step>::iterator open_step(int value, Room room) {
    return std::ranges::find_if(program_.steps, [&](const Step& step) {
      return step.output == value && readers_[value] == 1 && has_room(step, room);
    });
  }

  /// Makes the step that gave `input` give `value` instead, as the last step, so that a residual is ready for
  /// it. Where there is none to extend, an epilogue stands alone.
  Step& extend(int input, int value, Room room) {
    const auto open = open_step(input, room);
    if (open != program_.steps.end()) {
      std::rotate(open, open + 1, program_.steps.end());
    } else {
      program_.steps.push_back({.kind = Kind::normalize, .input = input});
    }
    Step& step = program_.steps.back();
    step.output = value;
    step.bias.resize(program_.values[value].channels);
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
    if (step.weights.empty()) step.weights.assign(scales.size(), 1);
    for (size_t first = 0; first < step.weights.size(); first += scales.size()) {
      for (size_t c = 0; c < scales.size(); ++c) {
        step.weights[first + c] = static_cast<float>(step.weights[first + c] * scales[c]);
      }
    }
  }

  const Network& network_;
  std::vector<int> readers_;
  std::vector<LinkSpec> links_;
  Program program_;
};

/// `[upsample(a), b] W` is `upsample(a W_a) + b W_b`: fewer rows to multiply, and nothing to concatenate.
void multiply_before_upsampling(const Network& network, Program& program) {
  for (size_t index = 0; index < program.steps.size(); ++index) {
    Step& fine = program.steps[index];
    if (fine.kind != Kind::linear || fine.residual != unset) continue;
    const Node& concat = network.nodes[fine.input];
    if (concat.op != Op::concat || !upsamples(network.nodes[concat.inputs[0]].op)) continue;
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
void drop_dead_steps_and_mark_last_uses(Program& program, const std::vector<int>& results) {
  std::vector<bool> value_read(program.values.size());
  std::vector<bool> table_read(program.tables.size());
  std::vector<bool> links_read(program.link_count);
  const auto note = [](int index, std::vector<bool>& read, std::vector<int>& last) {
    if (index == unset || read[index]) return false;
    read[index] = true;
    last.push_back(index);
    return true;
  };
  for (const int result : results) value_read[result] = true;
  for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
    if (!value_read[step->output]) continue;
    const bool input_free = note(step->input, value_read, step->last_values);
    note(step->second_input, value_read, step->last_values);
    const bool residual_free = note(step->residual, value_read, step->last_values);
    // Value 0 is the caller's.
    if (residual_free && step->residual != 0 && step->residual_table == unset) {
      step->overwritten = step->residual;
    } else if (input_free && step->input != 0 && step->kind == Kind::normalize) {
      step->overwritten = step->input;
    }
    note(step->links, links_read, step->last_links);
    note(step->table, table_read, step->last_tables);
    note(step->residual_table, table_read, step->last_tables);
  }
  std::erase_if(program.steps, [&](const Step& step) { return !value_read[step.output]; });
}

/// A skip connection lives until the decoder. If its memory were taken when it is first written, it would lie
/// beyond its level's short-lived values, and the holes that they leave are too small for the next level's.
/// So each is taken as soon as the one before it is complete.
void reserve_skips(Program& program) {
  std::vector<Step>& steps = program.steps;
  const auto writer = [&](int value) { return std::ranges::find(steps, value, &Step::output); };
  auto free_from = steps.begin();
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    const auto last_read = std::find_if(step, steps.end(), [&](const Step& later) {
      return std::ranges::count(later.last_values, step->output) > 0;
    });
    if (last_read == steps.end() || last_read->residual_table == unset || last_read->input != step->output)
      continue;
    auto first = step;
    while (first->overwritten != unset) first = writer(first->overwritten);
    if (free_from < first) free_from->reserved = first->output;
    free_from = step + 1;
  }
}

}  // namespace

Program compile(const Network& network, const std::vector<int>& results) {
  Program program = Lowering(network, results).take();
  multiply_before_upsampling(network, program);
  drop_dead_steps_and_mark_last_uses(program, results);
  reserve_skips(program);
  return program;
}

}  // namespace kpconv
