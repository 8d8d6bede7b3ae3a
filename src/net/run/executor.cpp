#include "net/run/executor.hpp"

#include <algorithm>
#include <list>
#include <utility>

#include "ops/arguments.hpp"

namespace kpconv {

Executor::Executor(Backend& backend, const Network& network, std::vector<int> results)
    : backend_(backend),
      results_(std::move(results)),
      program_(compile(network, results_)),
      geometry_(backend, network.cells),
      links_(program_.link_count),
      values_(program_.values.size()) {
  for (Step& step : program_.steps) {
    Constants& constants = constants_.emplace_back();
    const int64_t outputs = program_.values[step.output].channels;
    if (!step.bias.empty()) constants.bias = upload(backend, view_of(step.bias, outputs));
    if (step.node != nullptr && is_convolution(step.node->op)) {
      constants.kernel_points =
          upload(backend, view_of(network.tensor(*step.node, "kernel_points").values, 3));
    }
    const std::vector<float> folded = std::move(step.weights);
    if (step.kind == Step::Kind::convolution || step.kind == Step::Kind::linear) {
      constants.packed = backend.gemm->pack_weights({*Input<float>(backend, view_of(folded, outputs)),
                                                     std::max<int64_t>(constants.kernel_points.rows(), 1)});
    } else if (!folded.empty()) {
      constants.weights = upload(backend, view_of(folded, outputs));
    }
  }
}

Executor& Executor::of(detail::ContextState& context, const std::shared_ptr<const Network>& network,
                       std::span<const int> results) {
  using Executors = std::list<Executor>;
  auto& prepared = context.prepared;
  std::erase_if(prepared, [](const auto& entry) { return entry.owner.expired(); });
  auto entry =
      std::ranges::find_if(prepared, [&](const auto& other) { return other.owner.lock() == network; });
  if (entry == prepared.end()) entry = prepared.insert(entry, {network, std::make_shared<Executors>()});
  Executors& executors = *static_cast<Executors*>(entry->value.get());
  for (Executor& executor : executors) {
    if (std::ranges::equal(executor.results_, results)) return executor;
  }
  return executors.emplace_back(context.backend(), *network,
                                std::vector<int>(results.begin(), results.end()));
}

Executor& Executor::of(detail::ContextState& context, const std::shared_ptr<const Network>& network) {
  const int last = network->last_node();
  return of(context, network, {&last, 1});
}

void Executor::run(const Batch& batch, View<const float> features, const std::vector<int>& limits,
                   View<float> result) {
  result_ = result;
  run(batch, features, limits, Reader());
}

void Executor::run(const Batch& batch, View<const float> features, const std::vector<int>& limits,
                   const Reader& read) {
  features_ = features;
  try {
    geometry_.build(batch, limits);
    for (size_t index = 0; index < program_.steps.size(); ++index) {
      const Step& step = program_.steps[index];
      if (step.reserved != unset) room_for(step.reserved);
      run_step(step, constants_[index]);
      for (const int last : step.last_values) values_[last] = {};
      for (const int last : step.last_tables) geometry_.release(program_.tables[last]);
      for (const int last : step.last_links) links_[last].reset();
    }
    if (read) {
      for (const int result : results_) read(result, value(result), geometry_);
    }
  } catch (...) {
    release();
    throw;
  }
  release();
}

void Executor::release() {
  result_ = {};
  geometry_.release();
  for (auto& links : links_) links.reset();
  for (auto& value : values_) value = {};
}

View<const int32_t> Executor::table(int index) {
  return index == unset ? View<const int32_t>() : geometry_.table(program_.tables[index]);
}

View<const float> Executor::value(int index) const {
  if (index == unset) return {};
  return index == 0 ? features_ : values_[index].view();
}

View<float> Executor::output_of(const Step& step) {
  if (result_.present() && step.output == results_[0]) return result_;
  if (step.overwritten != unset) values_[step.output] = std::move(values_[step.overwritten]);
  return room_for(step.output);
}

View<float> Executor::room_for(int value) {
  const NodeShape shape = program_.values[value];
  if (values_[value].cols() == 0)
    values_[value] = backend_.allocate<float>(geometry_.rows(shape), shape.channels);
  return values_[value];
}

KernelGeometry Executor::kernel(const Step& step, const Constants& constants) {
  return geometry_.kernel(*step.node, program_.tables[step.table], constants.kernel_points);
}

void Executor::normalize(const Step& step, Normalization norm, View<float> out) {
  Array<float> moments;
  if (step.node != nullptr) {
    moments = backend_.allocate<float>(2, step.node->groups);
    backend_.norms->measure_groups({norm.features, moments});
    norm.moments = moments;
    norm.epsilon = static_cast<float>(step.node->epsilon);
  }
  backend_.norms->normalize({norm, out});
}

void Executor::run_step(const Step& step, const Constants& constants) {
  const View<const float> input = value(step.input);
  const View<const float> second_input = value(step.second_input);
  const View<const int32_t> neighbors = table(step.table);
  const Epilogue epilogue{constants.bias, value(step.residual), table(step.residual_table),
                          step.negative_slope};
  const View<float> out = output_of(step);
  switch (step.kind) {
    case Step::Kind::convolution:
      return backend_.convolution->convolve(
          {{kernel(step, constants), input, &constants.packed, step.node->aggregation,
            step.node->count_normalized, epilogue, second_input},
           out});
    case Step::Kind::depthwise: {
      const KernelGeometry around = kernel(step, constants);
      std::optional<ClosestLinks>& links = links_[step.links];
      if (!links) links = backend_.convolution->link_closest(around);
      return backend_.convolution->convolve_depthwise(
          {{around, input, constants.weights, second_input, epilogue.bias, epilogue.negative_slope},
           *links,
           out});
    }
    case Step::Kind::linear:
      return backend_.gemm->linear({input, constants.packed, epilogue, out});
    case Step::Kind::normalize:
      return normalize(step,
                       {.features = input,
                        .weight = constants.weights,
                        .bias = epilogue.bias,
                        .residual = epilogue.residual,
                        .negative_slope = epilogue.negative_slope},
                       out);
    case Step::Kind::max_pool:
      return backend_.pooling->max_pool({input, neighbors, step.node->padding, out});
    case Step::Kind::cell_pool:
      return backend_.pooling->pool_cells(
          {geometry_.cells(program_.values[step.output].level), Reduction::max, input, {out}});
    case Step::Kind::gather:
      return backend_.indexing->gather_rows({input, neighbors, step.first_column, out});
    case Step::Kind::global_average:
      return backend_.pooling->global_average(
          {input, geometry_.level(program_.values[step.input].level).starts, out});
  }
}

}  // namespace kpconv
