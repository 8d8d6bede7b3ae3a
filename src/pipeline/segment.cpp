#include <kpconv/cloud.hpp>
#include <kpconv/model.hpp>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "net/executor.hpp"
#include "ops/arguments.hpp"
#include "pipeline/schedule.hpp"
#include "pipeline/spheres.hpp"
#include "pipeline/tiles.hpp"

namespace kpconv {
namespace {

using detail::ContextState;

LimitEstimate estimate_limits(ContextState& context, const Network& network, const Scan& scan) {
  LimitEstimate estimate(network);
  std::mutex mutex;
  const auto count_rows = [&](const TileInput& tile) {
    const std::lock_guard lock(mutex);
    estimate.add(tile.context->backend(), tile.batch());
    return Array<float>();
  };
  for_each_tile(context, Tiling(network, scan, 0), {count_rows, [](const TileInput&, View<const float>) {}});
  return estimate;
}

/// Gives each point that the tile owns its cell's code, and returns how many those are.
int64_t spread_labels(const TileInput& tile, View<const float> logits, const std::vector<ClassInfo>& classes,
                      std::vector<int32_t>& codes) {
  Backend& backend = tile.context->backend();
  Array<int32_t> winners(logits.rows, 1);
  Array<int32_t> cell_of_point(tile.owned_rows.rows(), 1);
  write_output(backend, winners.view(), [&](View<int32_t> out) { backend.argmax(logits, out); });
  write_output(backend, cell_of_point.view(),
               [&](View<int32_t> out) { backend.cell_of_points(tile.cells, out); });
  std::atomic<int64_t> total{0};
  tile.context->threads.parallel_for(cell_of_point.rows(), 16384, [&](Chunk chunk) {
    int64_t labelled = 0;
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      const int32_t row = tile.owned_rows(i);
      if (row < 0 || cell_of_point(i) < 0) continue;
      const int32_t winner = winners(cell_of_point(i));
      if (winner < 0) {
        fail(ErrorCode::model_mismatch,
             "the model's scores for row {} are not finite; check its input features", row);
      }
      codes[row] = classes[winner].code;
      ++labelled;
    }
    total += labelled;
  });
  return total;
}

std::unique_ptr<Cover> cover_of(ContextState& context, const Network& network, const Scan& scan,
                                const SegmentOptions& options) {
  if (needs_spheres(network)) return std::make_unique<Spheres>(context.threads, network, scan);
  return std::make_unique<Tiling>(network, scan, options.tile_size);
}

std::vector<int32_t> label(ContextState& context, const std::shared_ptr<const Network>& network,
                           View<const double> points, const Cloud* cloud, const SegmentOptions& options) {
  Backend& backend = context.backend();
  const ModelInfo& info = network->info;
  require(points.memory == Memory::host, "the points to label must be in host memory");
  check_matrix(backend, points, "the points", any_size, 3);
  if (info.task != Task::segmentation) {
    fail(ErrorCode::model_mismatch, "this model {}, and cannot label points",
         info.task == Task::features ? "is a backbone that gives features" : "classifies whole clouds");
  }
  const Scan scan(points, cloud, info);
  if (std::ranges::find(info.features, "z", &InputFeature::name) != info.features.end()) {
    context.warn(
        "this model reads absolute height, so the cloud must lie at the heights that it was trained on");
  }
  std::vector<int> limits = info.neighbor_limits;
  if (limits.empty()) {
    const LimitEstimate estimate = estimate_limits(context, *network, scan);
    limits = estimate.limits();
    context.warn(estimate.warning());
  }

  const std::unique_ptr<Cover> cover = cover_of(context, *network, scan, options);
  int64_t reported = -1;
  const auto report = [&](int64_t done) {
    if (std::exchange(reported, done) == done || !context.options.on_progress) return;
    if (!context.options.on_progress(done, scan.size()))
      fail(ErrorCode::cancelled, "labelling was cancelled");
  };
  report(0);
  std::vector<int32_t> codes(scan.size(), -1);
  std::atomic<int64_t> done{0};
  for_each_tile(
      context, *cover,
      {.start =
           [&](const TileInput& tile) {
             auto logits =
                 tile.context->backend().allocate<float>(tile.points.rows(), std::ssize(info.classes));
             Executor::of(*tile.context, network).run(tile.batch(), tile.features, limits, logits);
             return logits;
           },
       .finish = [&](const TileInput& tile,
                     View<const float> logits) { done += spread_labels(tile, logits, info.classes, codes); },
       .report = [&] { report(done); }});
  report(scan.size());
  return codes;
}

}  // namespace

Model Model::calibrate(Context& context, const Cloud& cloud) const {
  const LimitEstimate estimate =
      estimate_limits(context.state(), *network_, Scan(cloud.points(), &cloud, {.features = {{"1"}}}));
  require(!estimate.empty(), "neighbour limits cannot be estimated from a cloud with no points");
  auto network = std::make_shared<Network>(*network_);
  network->info.neighbor_limits = estimate.limits();
  return Model(std::move(network));
}

std::vector<int32_t> Model::segment(Context& context, const Cloud& cloud,
                                    const SegmentOptions& options) const {
  return label(context.state(), network_, cloud.points(), &cloud, options);
}

std::vector<int32_t> Model::segment(Context& context, View<const double> points,
                                    const SegmentOptions& options) const {
  return label(context.state(), network_, points, nullptr, options);
}

}  // namespace kpconv
