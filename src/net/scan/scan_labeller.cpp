#include <kpconv/scan.hpp>

#include <fmt/ranges.h>

#include <algorithm>

#include "net/graph/feature_range.hpp"
#include "net/scan/scan_pass.hpp"
#include "ops/arguments.hpp"

namespace kpconv {

struct detail::ScanState {
  std::shared_ptr<Allocator> owner;  ///< Tells its context from all others.
  ScanPlan plan;
  bool ranges_checked = false;
  bool recorded = false;
  std::unique_ptr<ScanPass> pass;
};

namespace {

void check_model(const Network& network) {
  const ModelInfo& info = network.info;
  if (info.task != Task::segmentation) fail(ErrorCode::model_mismatch, "this model does not label points");
  if (info.neighbor_limits.empty())
    fail(ErrorCode::model_mismatch,
         "this model does not record its neighbour limits; give them, or calibrate it");
  if (std::ranges::count(network.nodes, Op::group_norm, &Node::op) > 0)
    fail(ErrorCode::model_mismatch, "this model has a group norm, and must run on spheres; use segment");
  for (const InputFeature& feature : info.features) {
    // "height_1m" is one of an airborne model's.
    if (feature.name.starts_with("sphere_") || feature.name.starts_with("centered_") ||
        feature.name == "height_1m" || feature.name == "local_height")
      fail(ErrorCode::model_mismatch, "this model reads '{}', which only segment computes", feature.name);
  }
}

std::vector<std::string> columns_of(const ModelInfo& info, std::vector<std::string> columns) {
  const std::vector<std::string> axes{"x", "y", "z"};
  if (!columns.empty()) {
    require(columns.size() >= 3 && std::equal(axes.begin(), axes.end(), columns.begin()),
            "the columns must begin with x, y and z, but are {}", columns);
    for (const std::string& name : columns)
      require(name.empty() || std::ranges::count(columns, name) == 1, "two columns are named '{}'", name);
    return columns;
  }
  columns = axes;
  for (const InputFeature& feature : info.features) {
    if (feature.name != "1" && std::ranges::count(columns, feature.name) == 0)
      columns.push_back(feature.name);
  }
  return columns;
}

ScanPlan plan_of(const Model& model, const ScanOptions& options) {
  const ModelInfo& info = model.info();
  require(options.max_points >= 1 && options.max_points < INT32_MAX, "max_points cannot be {}",
          options.max_points);
  check_model(*network_of(model));
  const std::vector<std::string> columns = columns_of(info, options.columns);
  ScanPlan plan{network_of(model), options.max_points, std::ssize(columns), {}, options.level_points, {}};
  for (const InputFeature& feature : info.features) {
    if (feature.name == "1") {
      plan.features.push_back({-1, 0, static_cast<float>(feature.scale + feature.offset)});
      continue;
    }
    const auto column = std::ranges::find(columns, feature.name);
    if (column == columns.end())
      fail(ErrorCode::model_mismatch, "the model reads '{}', but the columns are {}", feature.name, columns);
    plan.features.push_back({static_cast<int>(column - columns.begin()), static_cast<float>(feature.scale),
                             static_cast<float>(feature.offset)});
  }
  if (plan.level_points.empty()) plan.level_points.assign(info.levels, plan.max_points);
  require(std::ssize(plan.level_points) == info.levels,
          "level_points has {} numbers, but the model has {} levels", plan.level_points.size(), info.levels);
  int64_t finer = plan.max_points;
  for (int64_t& points : plan.level_points) {
    require(points >= 1, "a level cannot have room for {} points", points);
    finer = points = std::min(points, finer);
  }
  for (const ClassInfo& each : info.classes) plan.codes.push_back(each.code);
  return plan;
}

detail::ScanState& on_context(const std::unique_ptr<detail::ScanState>& state, Context& context) {
  detail::ScanState& own = held(state, "scan labeller");
  require(own.owner == state_of(context).backend().allocator(),
          "the scan labeller belongs to another context");
  return own;
}

bool is_captured(Context& context) {
  const Backend& backend = state_of(context).backend();
  return backend.typed && backend.typed->capturing();
}

bool check_ranges(const ScanPlan& plan, View<const float> scan) {
  bool told = true;
  for (size_t index = 0; index < plan.features.size(); ++index) {
    const int column = plan.features[index].column;
    const auto value = [&](int64_t row) { return scan(row, column); };
    if (column >= 3)
      told &= check_feature_range(plan.network->info.features[index], scan.rows, value, "force");
  }
  return told;
}

}  // namespace

void refuse_crowded_level(const ScanPlan& plan) {
  fail(ErrorCode::invalid_argument,
       "a level of this scan has more points than level_points allows, which is {}", plan.level_points);
}

ScanLabeller::ScanLabeller(Context& context, const Model& model, const ScanOptions& options)
    : state_(new detail::ScanState{state_of(context).backend().allocator(), plan_of(model, options),
                                   options.force}) {
  state_->pass = record_scan_pass(state_of(context), state_->plan);
  state_->recorded = state_->pass != nullptr;
  if (!state_->recorded) state_->pass = make_stepwise_pass(state_->plan);
}

ScanLabeller::ScanLabeller(ScanLabeller&& other) noexcept = default;
ScanLabeller& ScanLabeller::operator=(ScanLabeller&& other) noexcept = default;
ScanLabeller::~ScanLabeller() = default;

void ScanLabeller::label(Context& context, View<const float> scan, View<int32_t> labels) {
  detail::ScanState& state = on_context(state_, context);
  Backend& backend = state_of(context).backend();
  check_matrix(backend, scan, "the scan", any_size, state.plan.columns);
  check_matrix(backend, labels, "the labels", scan.rows, 1);
  require(scan.rows <= state.plan.max_points, "the scan has {} points, but max_points is {}", scan.rows,
          state.plan.max_points);
  require(state.recorded || !is_captured(context),
          "the stream is being captured, but this pass is not recorded");
  if (!state.ranges_checked && scan.memory == Memory::host)
    state.ranges_checked = check_ranges(state.plan, scan);
  state.pass->label(state_of(context), scan, labels);
}

void ScanLabeller::check(Context& context) {
  require(!is_captured(context), "a stream that is being captured cannot be waited for");
  on_context(state_, context).pass->check(state_of(context));
  context.synchronize();
}

bool ScanLabeller::is_recorded() const { return held(state_, "scan labeller").recorded; }

}  // namespace kpconv
