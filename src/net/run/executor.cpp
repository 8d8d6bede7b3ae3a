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
  types_.resize(values_.size());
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
      constants.packed =
          backend.gemm->pack_weights({.weights = *Input<float>(backend, view_of(folded, outputs)),
                                      .kernel_size = std::max<int64_t>(constants.kernel_points.rows(), 1),
                                      .for_inference = true});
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
  Executor& made =
      executors.emplace_back(context.backend(), *network, std::vector<int>(results.begin(), results.end()));
  made.follow_precision(context);
  return made;
}

Executor& Executor::of(detail::ContextState& context, const std::shared_ptr<const Network>& network) {
  const int last = network->last_node();
  return of(context, network, {&last, 1});
}

void Executor::follow_precision(const detail::ContextState& context) {
  if (context.options.precision == Precision::half && backend_.has_typed_kernels(ElementType::float16))
    half_context_ = &context;
}

bool Executor::is_typed(const Step& step, const std::vector<int>& limits) const {
  if (step.kind == Step::Kind::convolution) {
    return has_typed_kernel(constants_[&step - program_.steps.data()].kernel_points.rows(),
                            limits[program_.tables[step.table].support_level], step.node->aggregation,
                            step.node->count_normalized, step.second_input != unset);
  }
  return step.kind == Step::Kind::linear || step.kind == Step::Kind::depthwise ||
         step.kind == Step::Kind::max_pool || step.kind == Step::Kind::gather;
}

bool Executor::can_record(const std::vector<int>& limits) const {
  // The links of a depthwise step come from a portable kernel.
  return program_.link_count == 0 && std::ranges::max(limits) <= max_typed_search_width &&
         std::ranges::all_of(program_.steps, [&](const Step& step) { return is_typed(step, limits); }) &&
         std::ranges::all_of(program_.tables,
                             [](const TableSpec& spec) { return spec.kind == TableSpec::Kind::radius; });
}

void Executor::choose_types(bool half, const std::vector<int>& limits) {
  std::ranges::fill(types_, half ? ElementType::float16 : ElementType::float32);
  if (!half) return;
  const auto widen = [&](int value) {
    if (value != unset) types_[value] = ElementType::float32;
  };
  widen(0);
  std::ranges::for_each(results_, widen);
  for (const Step& step : program_.steps) {
    widen(step.second_input);
    if (!is_typed(step, limits))
      std::ranges::for_each(std::array{step.input, step.residual, step.output}, widen);
  }
}

void Executor::run(const Batch& batch, View<const float> features, const std::vector<int>& limits,
                   View<float> result, Capacities capacities) {
  result_ = result;
  capacities_ = capacities;
  run(batch, features, limits, Reader());
}

void Executor::run(const Batch& batch, View<const float> features, const std::vector<int>& limits,
                   const Reader& read) {
  features_ = features;
  try {
    geometry_.build(batch, limits, capacities_);
    choose_types(is_half(), limits);
    status_ = capacities_.status;
    if (is_half() && status_ == nullptr) {
      run_checked_steps(limits);
    } else {
      run_steps();
    }
    if (read) {
      for (const int result : results_) read(result, value(result).floats(), geometry_);
    }
  } catch (...) {
    release();
    throw;
  }
  release();
}

void Executor::run_steps() {
  for (size_t index = 0; index < program_.steps.size(); ++index) {
    const Step& step = program_.steps[index];
    if (step.reserved != unset) room_for(step.reserved);
    run_step(step, constants_[index]);
    for (const int last : step.last_values) values_[last] = {};
    for (const int last : step.last_tables) geometry_.release(program_.tables[last]);
    for (const int last : step.last_links) links_[last].reset();
  }
}

// Each pass decides for itself, so that no result depends on the passes before it.
void Executor::run_checked_steps(const std::vector<int>& limits) {
  int32_t found = 0;
  const View<int32_t> on_host(&found, 1, 1);
  Array<int32_t> status = upload(backend_, on_host);
  status_ = status.data();
  run_steps();
  status_ = nullptr;
  backend_.copy(bytes_of(status.view()), bytes_of(on_host));
  if (found == 0) return;
  if (!std::exchange(has_overflowed_, true)) {
    half_context_->warn(
        "a value in the network does not fit float16, so such passes run again in float32; the precision "
        "'standard' "
        "would be quicker");
  }
  for (auto& value : values_) value = {};
  choose_types(false, limits);
  run_steps();
}

void Executor::release() {
  result_ = {};
  capacities_ = {};
  geometry_.release();
  for (auto& links : links_) links.reset();
  for (auto& value : values_) value = {};
}

View<const int32_t> Executor::table(int index) {
  return index == unset ? View<const int32_t>() : geometry_.table(program_.tables[index]);
}

Features Executor::value(int index) const {
  if (index == unset) return {};
  return index == 0 ? features_ : Features(values_[index].view(), types_[index]);
}

FeaturesOut Executor::output_of(const Step& step) {
  const bool is_result = result_.present() && step.output == results_[0];
  if (!is_result && step.overwritten != unset && types_[step.overwritten] == types_[step.output])
    values_[step.output] = std::move(values_[step.overwritten]);
  FeaturesOut out = is_result ? result_ : room_for(step.output);
  const int level = program_.values[step.output].level;
  if (level != per_cloud) out.live = geometry_.level(level).live;
  out.status = status_;
  return out;
}

FeaturesOut Executor::room_for(int value) {
  const NodeShape shape = program_.values[value];
  if (values_[value].cols() == 0)
    values_[value] =
        backend_.allocate<std::byte>(geometry_.rows(shape), shape.channels * size_of(types_[value]));
  return {values_[value].view(), types_[value]};
}

KernelGeometry Executor::kernel(const Step& step, const Constants& constants) {
  return geometry_.kernel(*step.node, program_.tables[step.table], constants.kernel_points);
}

void Executor::normalize(const Step& step, Normalization norm, FeaturesOut out) {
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
  const Features input = value(step.input);
  const View<const float> second_input = value(step.second_input).floats();
  const View<const int32_t> neighbors = table(step.table);
  const Epilogue epilogue{constants.bias, value(step.residual), table(step.residual_table),
                          step.negative_slope};
  const FeaturesOut out = output_of(step);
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
