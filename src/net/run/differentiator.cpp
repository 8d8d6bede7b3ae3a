#include "net/run/differentiator.hpp"

#include <algorithm>
#include <numeric>

#include "core/views.hpp"

namespace kpconv {

Differentiator::Differentiator(Backend& backend, const Network& network, const std::vector<int>& results)
    : backend_(backend),
      network_(network),
      tape_(record_tape(network, results)),
      geometry_(backend, network.cells),
      values_(tape_.values.size()),
      moments_(tape_.values.size()),
      gradients_(tape_.values.size()) {
  for (const auto& [name, tensor] : network.tensors) {
    parameters_[name].values = upload(backend, view_of(tensor.values, tensor.shape.back()));
  }
  for (const Node& node : network.nodes) {
    for (const auto& [role, name] : node.tensors) {
      if (role == "weights" || role == "weight" || role == "bias") parameters_[name].trained = true;
    }
  }
}

void Differentiator::forward(const Batch& batch, View<const float> features, const std::vector<int>& limits,
                             NormMode mode, const Pyramid* pyramid) {
  release();
  mode_ = mode;
  features_ = features;
  if (pyramid != nullptr) {
    geometry_.borrow(*pyramid, limits);
  } else {
    geometry_.build(batch, limits);
  }
  for (const TapeStep& step : tape_.steps) {
    const bool in_place = step.frees_residual && !step.table;
    Array<float> out = in_place ? Array<float>() : room_for(step.output);
    run(step, in_place ? values_[step.residual] : out);
    values_[step.output] = std::move(in_place ? values_[step.residual] : out);
    if (step.frees_residual) values_[step.residual] = {};
    if (step.remakes_input != unset) values_[step.input] = {};
  }
}

View<const float> Differentiator::value(int index) const {
  if (index == unset) return {};
  return index == 0 ? features_ : values_[index].view();
}

void Differentiator::forget_gradients() {
  loss_terms_.clear();
  for (auto& [name, parameter] : parameters_) parameter.gradient = {};
}

void Differentiator::seed_loss(View<const int32_t> labels, const std::vector<float>& weights) {
  const int logits = network_.last_node();
  Array<float> gradient = room_for(logits);
  loss_terms_.push_back({backend_.allocate<float>(1, 1), {1}});
  backend_.training->cross_entropy({value(logits), labels,
                                    upload(backend_, view_of(weights, std::ssize(weights))).view(),
                                    loss_terms_.back().values, gradient});
  seed(logits, std::move(gradient));
}

void Differentiator::seed_set_loss(View<const int32_t> set_of_rows, View<const float> sets) {
  const int logits = network_.last_node();
  Array<float> gradient = room_for(logits);
  loss_terms_.push_back({backend_.allocate<float>(1, 1), {1}});
  backend_.training->set_cross_entropy(
      {value(logits), set_of_rows, upload(backend_, sets).view(), loss_terms_.back().values, gradient});
  seed(logits, std::move(gradient));
}

double Differentiator::loss() {
  double total = 0;
  for (LossTerm& term : loss_terms_) {
    const std::vector<float> values = download(backend_, term.values.view());
    total = std::inner_product(values.begin(), values.end(), term.weights.begin(), total);
  }
  return total;
}

void Differentiator::release() {
  geometry_.release();
  readers_.clear();
  links_.clear();
  for (auto* arrays : {&values_, &moments_, &gradients_}) {
    for (Array<float>& array : *arrays) array = {};
  }
}

Array<float> Differentiator::room_for(int value) {
  return backend_.allocate<float>(geometry_.rows(tape_.values[value]), tape_.values[value].channels);
}

KernelGeometry Differentiator::kernel(const TapeStep& step) {
  return geometry_.kernel(*step.node, *step.table, parameter(*step.node, "kernel_points").values);
}

Convolution Differentiator::convolution(const TapeStep& step) {
  return {.geometry = kernel(step),
          .features = value(step.input),
          .aggregation = step.node->aggregation,
          .count_normalized = step.node->count_normalized,
          .offsets = value(step.second_input)};
}

Depthwise Differentiator::depthwise(const TapeStep& step) {
  return {kernel(step), value(step.input), parameter(*step.node, "weights").values, value(step.second_input)};
}

const ClosestLinks& Differentiator::links(const TapeStep& step) {
  for (const auto& [spec, links] : links_) {
    if (spec == step.links) return links;
  }
  return links_.emplace_back(*step.links, backend_.convolution->link_closest(kernel(step))).second;
}

Normalization Differentiator::normalization(const TapeStep& step) {
  Normalization norm{
      .features = value(step.input), .residual = value(step.residual), .negative_slope = step.negative_slope};
  if (step.node == nullptr) return norm;
  norm.bias = parameter(*step.node, "bias").values;
  if (step.node->op == Op::bias) return norm;
  norm.weight = parameter(*step.node, "weight").values;
  norm.moments = moments_[step.output];
  norm.measured = mode_.batch_statistics || step.node->op == Op::group_norm;
  norm.epsilon = static_cast<float>(step.node->epsilon);
  return norm;
}

/// The columns of a linear layer's weight that this step multiplies by, `[Cout, Cin]`.
View<const float> Differentiator::linear_weight(const TapeStep& step, Array<float>& room) {
  const View<const float> whole = parameter(*step.node, "weight").values;
  const int64_t inputs = tape_.values[step.input].channels;
  if (inputs == whole.cols) return whole;
  room = backend_.allocate<float>(whole.rows, inputs);
  backend_.indexing->copy_columns({whole, step.first_column, {room}});
  return room;
}

void Differentiator::measure(const TapeStep& step) {
  const Node& node = *step.node;
  const View<const float> input = value(step.input);
  Array<float>& moments = moments_[step.output];
  if (node.op == Op::batch_norm && !mode_.batch_statistics) {
    std::vector<float> running = network_.tensor(node, "running_mean").values;
    std::ranges::copy(network_.tensor(node, "running_var").values, std::back_inserter(running));
    moments = upload(backend_, view_of(running, input.cols));
    return;
  }
  moments = backend_.allocate<float>(2, node.op == Op::group_norm ? node.groups : input.cols);
  backend_.norms->measure_groups({input, moments});
  if (node.op == Op::batch_norm && input.rows > 1) {
    backend_.norms->track_moments(
        {moments, input.rows, std::max(static_cast<float>(node.momentum), mode_.min_momentum),
         parameter(node, "running_mean").values, parameter(node, "running_var").values});
  }
}

void Differentiator::run(const TapeStep& step, View<float> out) {
  if (step.normalizes()) {
    if (step.node != nullptr && step.node->op != Op::bias) measure(step);
    return backend_.norms->normalize({normalization(step), out});
  }
  const Node& node = *step.node;
  const View<const float> input = value(step.input);
  switch (node.op) {
    case Op::convolution:
    case Op::deformable_convolution: {
      Convolution layer = convolution(step);
      const PackedMatrix packed = backend_.gemm->pack_weights(
          {parameter(node, "weights").values, layer.geometry.kernel_points.rows, true});
      layer.weights = &packed;
      return backend_.convolution->convolve({layer, out});
    }
    case Op::depthwise_convolution:
      return backend_.convolution->convolve_depthwise({depthwise(step), links(step), out});
    case Op::linear: {
      Array<float> room;
      auto transposed = backend_.allocate<float>(input.cols, out.cols);
      backend_.gemm->transpose({linear_weight(step, room), 1, transposed});
      return backend_.gemm->linear(
          {input,
           backend_.gemm->pack_weights({transposed, 1, true}),
           {.residual = value(step.residual),
            .residual_rows = step.table ? geometry_.table(*step.table) : View<const int32_t>()},
           out});
    }
    case Op::concat:
      backend_.indexing->gather_rows({input, {}, 0, out});
      return backend_.indexing->gather_rows({value(step.second_input), {}, input.cols, out});
    case Op::max_pool:
      return backend_.pooling->max_pool({input, geometry_.table(*step.table), node.padding, out});
    case Op::cell_pool:
      return backend_.pooling->pool_cells({readers(*step.table), Reduction::max, input, {out}});
    case Op::global_average:
      return backend_.pooling->global_average(
          {input, geometry_.level(tape_.values[step.input].level).starts, out});
    case Op::upsample:
    case Op::cell_upsample:
      return backend_.indexing->gather_rows({input, geometry_.table(*step.table), 0, out});
    case Op::batch_norm:
    case Op::group_norm:
    case Op::bias:
    case Op::leaky_relu:
    case Op::add:
    case Op::input:
      break;  // These normalise, or have no step.
  }
}

}  // namespace kpconv
