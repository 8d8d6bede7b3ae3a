#include "net/executor.hpp"

#include <utility>

#include "ops/arguments.hpp"

namespace kpconv {

Executor::Executor(Backend& backend, const Network& network)
    : backend_(backend),
      network_(network),
      program_(compile(network)),
      tables_(program_.tables.size()),
      values_(program_.values.size()) {
  for (Step& step : program_.steps) {
    Constants& constants = constants_.emplace_back();
    const int64_t outputs = program_.values[step.output].channels;
    if (!step.bias.empty()) constants.bias = upload(backend, view_of(step.bias, outputs));
    if (step.kind == Step::Kind::convolution) {
      constants.kernel_points =
          upload(backend, view_of(network.tensor(*step.node, "kernel_points").values, 3));
    }
    if (!step.weights.empty()) {
      const std::vector<float> folded = std::move(step.weights);
      constants.weights = backend.pack_weights(*Input<float>(backend, view_of(folded, outputs)),
                                               std::max<int64_t>(constants.kernel_points.rows(), 1));
    }
  }
}

Executor& Executor::of(detail::ContextState& context, const std::shared_ptr<const Network>& network) {
  std::erase_if(context.prepared, [](const auto& entry) { return entry.owner.expired(); });
  for (const auto& entry : context.prepared) {
    if (entry.owner.lock() == network) return *static_cast<Executor*>(entry.value.get());
  }
  const auto executor = std::make_shared<Executor>(context.backend(), *network);
  context.prepared.push_back({network, executor});
  return *executor;
}

void Executor::run(const Batch& batch, View<const float> features, const std::vector<int>& limits,
                   View<float> logits) {
  features_ = features;
  limits_ = &limits;
  logits_ = logits;
  try {
    // All levels come first: their sizes are the only thing that a GPU has to send back.
    pyramid_.build(backend_, network_.cells, batch);
    for (size_t index = 0; index < program_.steps.size(); ++index) {
      const Step& step = program_.steps[index];
      run_step(step, constants_[index]);
      for (const int last : step.last_values) values_[last] = {};
      for (const int last : step.last_tables) tables_[last] = {};
    }
  } catch (...) {
    release();
    throw;
  }
  release();
}

void Executor::release() {
  pyramid_.release();
  for (auto& table : tables_) table = {};
  for (auto& value : values_) value = {};
}

View<const int32_t> Executor::table(int index) {
  if (index == none) return {};
  Array<int32_t>& table = tables_[index];
  if (table.cols() == 0) {
    const TableSpec& spec = program_.tables[index];
    const Search search{pyramid_.level(spec.query_level), pyramid_.level(spec.support_level), spec.radius};
    table = backend_.allocate<int32_t>(search.queries.points.rows,
                                       spec.upsamples() ? 1 : (*limits_)[spec.support_level]);
    backend_.find_neighbors(search, RowOrder::any, table);
  }
  return table;
}

View<const float> Executor::value(int index) const {
  if (index == none) return {};
  return index == 0 ? features_ : values_[index].view();
}

View<float> Executor::output_of(const Step& step) {
  if (step.output == program_.result) return logits_;
  Array<float>& output = values_[step.output];
  if (step.overwrites_residual) output = std::move(values_[step.residual]);
  if (output.cols() == 0) {
    const NodeShape shape = program_.values[step.output];
    const int64_t rows = shape.level == NodeShape::per_cloud ? pyramid_.level(0).clouds()
                                                             : pyramid_.level(shape.level).points.rows;
    output = backend_.allocate<float>(rows, shape.channels);
  }
  return output;
}

void Executor::run_step(const Step& step, const Constants& constants) {
  const View<const float> input = value(step.input);
  const View<const int32_t> neighbors = table(step.table);
  const Epilogue epilogue{constants.bias, value(step.residual), table(step.residual_table),
                          step.negative_slope};
  const View<float> out = output_of(step);
  const int input_level = program_.values[step.input].level;
  switch (step.kind) {
    case Step::Kind::convolution:
      return backend_.convolve(
          {pyramid_.level(program_.values[step.output].level).points, pyramid_.level(input_level).points,
           neighbors, input, constants.kernel_points, &constants.weights,
           static_cast<float>(step.node->extent), step.node->influence, step.node->aggregation,
           step.node->count_normalized, epilogue},
          out);
    case Step::Kind::linear:
      return backend_.linear(input, constants.weights, epilogue, out);
    case Step::Kind::max_pool:
      return backend_.max_pool(input, neighbors, step.node->padding, out);
    case Step::Kind::gather:
      return backend_.gather_rows(input, neighbors, step.first_column, out);
    case Step::Kind::global_average:
      return backend_.global_average(input, pyramid_.level(input_level).starts, out);
  }
}

}  // namespace kpconv
