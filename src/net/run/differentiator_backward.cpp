#include "net/run/differentiator.hpp"
#include "ops/arguments.hpp"

namespace kpconv {
namespace {

bool is_empty(const Array<float>& array) { return array.cols() == 0; }

}  // namespace

Array<float> Differentiator::backward(bool of_input) {
  of_input_ = of_input;
  for (auto step = tape_.steps.rbegin(); step != tape_.steps.rend(); ++step) {
    if (!is_empty(gradients_[step->output])) run_backward(*step, std::move(gradients_[step->output]));
    values_[step->output] = {};
  }
  Array<float> input = std::move(gradients_[0]);
  release();
  return input;
}

void Differentiator::accumulate(Array<float>& total, Array<float> part) {
  if (is_empty(part)) return;
  if (!is_empty(total)) return backend_.indexing->copy_columns({part, 0, {total, true}});
  total = std::move(part);
}

Target Differentiator::target(int value) {
  if (value == unset || (value == 0 && !of_input_)) return {};
  const bool add = !is_empty(gradients_[value]);
  if (!add) gradients_[value] = room_for(value);
  return {gradients_[value], add};
}

const Cells& Differentiator::readers(const TableSpec& table) {
  if (table.kind == TableSpec::Kind::cell) return geometry_.cells(table.support_level);
  for (const auto& [spec, cells] : readers_) {
    if (spec == table) return cells;
  }
  check_reversible(geometry_.table(table));
  const int64_t supports = geometry_.level(table.support_level).points.rows;
  return readers_.emplace_back(table, backend_.indexing->reverse_table({geometry_.table(table), supports}))
      .second;
}

void Differentiator::run_backward(const TapeStep& step, Array<float> gradient) {
  if (step.normalizes()) return normalization_backward(step, std::move(gradient));
  const Node& node = *step.node;
  if (is_convolution(node.op)) return convolution_backward(step, gradient);
  if (node.op == Op::linear) return linear_backward(step, gradient);

  const View<const float> input = value(step.input);
  const Target to = target(step.input);
  if (node.op == Op::concat) {
    if (to.values.present()) backend_.indexing->copy_columns({gradient, 0, to});
    const Target second = target(step.second_input);
    if (second.values.present()) backend_.indexing->copy_columns({gradient, input.cols, second});
    return;
  }
  if (!to.values.present()) return;
  switch (node.op) {
    case Op::max_pool:
      return backend_.pooling->max_pool_backward(
          {input, geometry_.table(*step.table), readers(*step.table), node.padding, gradient, to});
    case Op::cell_pool:
      return backend_.pooling->pool_cells_backward(
          {readers(*step.table), geometry_.table(*step.table), Reduction::max, input, gradient, to});
    case Op::global_average:
      return backend_.pooling->global_average_backward(
          {gradient, geometry_.level(tape_.values[step.input].level).starts, to});
    case Op::upsample:
    case Op::cell_upsample:
      return backend_.pooling->pool_cells({readers(*step.table), Reduction::sum, gradient, to});
    case Op::convolution:
    case Op::deformable_convolution:
    case Op::depthwise_convolution:
    case Op::linear:
    case Op::concat:
    case Op::batch_norm:
    case Op::group_norm:
    case Op::bias:
    case Op::leaky_relu:
    case Op::add:
    case Op::input:
      break;  // These are done above, or have no step.
  }
}

void Differentiator::convolution_backward(const TapeStep& step, View<const float> gradient) {
  const Node& node = *step.node;
  Parameter& weights = parameter(node, "weights");
  const Target features = target(step.input);
  const Cells* reversed = features.values.present() ? &readers(*step.table) : nullptr;
  Array<float> of_weights = like(weights.values);
  Array<float> of_second = step.second_input == unset ? Array<float>() : room_for(step.second_input);
  if (node.op == Op::depthwise_convolution) {
    backend_.convolution->convolve_depthwise_backward(
        {depthwise(step), links(step), reversed, gradient, {features, of_weights, of_second}});
  } else {
    backend_.convolution->convolve_backward(
        {convolution(step), weights.values, reversed, gradient, {features, of_weights, of_second}});
  }
  if (node.op == Op::deformable_convolution && !loss_terms_.empty()) {
    loss_terms_.push_back({backend_.allocate<float>(1, 2), {2 * node.fitting_power, node.fitting_power}});
    backend_.convolution->deformation_loss({kernel(step),
                                            value(step.second_input),
                                            static_cast<float>(node.repulse_extent),
                                            static_cast<float>(node.fitting_power),
                                            loss_terms_.back().values,
                                            {of_second, true}});
  }
  accumulate(weights.gradient, std::move(of_weights));
  if (step.second_input != unset) accumulate(gradients_[step.second_input], std::move(of_second));
}

void Differentiator::linear_backward(const TapeStep& step, View<const float> gradient) {
  const View<const float> input = value(step.input);
  if (const Target to = target(step.input); to.values.present()) {
    Array<float> room;
    backend_.gemm->linear(
        {gradient, backend_.gemm->pack_weights({linear_weight(step, room), 1}), epilogue_of(to), to.values});
  }
  Parameter& weight = parameter(*step.node, "weight");
  auto own = backend_.allocate<float>(gradient.cols, input.cols);
  backend_.gemm->multiply_transposed({gradient, input, own});
  if (own.cols() == weight.values.cols()) return accumulate(weight.gradient, std::move(own));

  // The two halves of a decoder's GEMM follow each other, and the fine one comes first on the way back.
  if (step.residual != unset) {
    backend_.pooling->pool_cells({readers(*step.table), Reduction::sum, gradient, target(step.residual)});
    joined_gradient_ = like(weight.values);
  }
  backend_.indexing->gather_rows({own, {}, step.first_column, joined_gradient_});
  if (step.residual == unset) accumulate(weight.gradient, std::move(joined_gradient_));
}

void Differentiator::normalization_backward(const TapeStep& step, Array<float> gradient) {
  if (step.remakes_input != unset) {
    values_[step.input] = room_for(step.input);
    run(tape_.steps[step.remakes_input], values_[step.input]);
  }
  const Normalization norm = normalization(step);
  const View<const float> incoming = gradient;
  const auto room_if_present = [&](View<const float> row) {
    return row.present() ? like(row) : Array<float>();
  };
  Array<float> of_weight = room_if_present(norm.weight);
  Array<float> of_bias = room_if_present(norm.bias);
  // The features' gradient takes the place of the result's.
  backend_.norms->normalize_backward({norm,
                                      step.negative_slope == 1 ? View<const float>() : value(step.output),
                                      incoming,
                                      {{gradient}, target(step.residual), of_weight, of_bias}});
  accumulate(gradients_[step.input], std::move(gradient));
  if (norm.weight.present()) accumulate(parameter(*step.node, "weight").gradient, std::move(of_weight));
  if (norm.bias.present()) accumulate(parameter(*step.node, "bias").gradient, std::move(of_bias));
}

}  // namespace kpconv
