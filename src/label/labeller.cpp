#include "label/labeller.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <numbers>

#include "label/airborne/features.hpp"
#include "label/las_codes.hpp"
#include "label/terrain/local_height.hpp"
#include "label/tiles/schedule.hpp"
#include "label/tiles/spheres.hpp"
#include "label/tiles/tiles.hpp"
#include "net/run/executor.hpp"
#include "ops/arguments.hpp"

namespace kpconv {
namespace {

using detail::ContextState;

constexpr int max_votes = 1000;
/// A local height reaches a few tiles at most, each of which gets a copy of the point.
constexpr double max_cells_in_radius = 4096;
constexpr int64_t grain = 16384;
/// Each of these carries its features too.
constexpr int64_t max_airborne_points = 2'000'000;
constexpr double max_airborne_cell = 64;

bool reads(const Network& network, std::string_view feature) {
  return std::ranges::count(network.info.features, feature, &InputFeature::name) > 0;
}

/// Empty if the model reads none of them. The mean is that of the cells, as in Open3D-ML.
Array<float> centered_features(const TileInput& tile, const ModelInfo& model) {
  if (std::ranges::none_of(model.features, is_centered)) return {};
  std::vector<float> values = download(tile.context->backend(), tile.features.view());
  const View<float> rows = view_of(values, tile.features.cols());
  center_features(model.features, rows);
  return upload(tile.context->backend(), rows);
}

/// One vote's share of each cell's probabilities, in host memory.
std::vector<float> softmax(const ContextState& context, View<const float> logits, int votes) {
  std::vector<float> values = download(context.backend(), logits);
  context.threads.parallel_for(logits.rows, grain, [&](Chunk chunk) {
    for (int64_t cell = chunk.begin; cell < chunk.end; ++cell) {
      const std::span row(&values[cell * logits.cols], logits.cols);
      const float largest = std::ranges::max(row);
      float sum = 0;
      for (float& value : row) sum += value = std::exp(value - largest);
      for (float& value : row) value /= sum * static_cast<float>(votes);
    }
  });
  return values;
}

/// Gives each point that the tile owns its cell's result, and returns how many those are.
int64_t spread(const TileInput& tile, View<const float> logits, const Scan& scan, int votes,
               const Labels& labels) {
  Backend& backend = tile.context->backend();
  Array<int32_t> winners(logits.rows, 1);
  Array<int32_t> cell_of_point(tile.owned_rows.rows(), 1);
  write_output(backend, winners.view(), [&](View<int32_t> out) { backend.indexing->argmax({logits, out}); });
  write_output(backend, cell_of_point.view(), [&](View<int32_t> out) {
    backend.sampling->cell_of_points({tile.cells, out});
  });
  const int64_t width = labels.probabilities.cols;
  const std::vector<float> shares = width > 0 ? softmax(*tile.context, logits, votes) : std::vector<float>();
  std::atomic<int64_t> total{0};
  tile.context->threads.parallel_for(cell_of_point.rows(), grain, [&](Chunk chunk) {
    int64_t labelled = 0;
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      const int32_t row = tile.owned_rows(i);
      const int32_t cell = cell_of_point(i);
      if (row < 0 || cell < 0) continue;
      if (winners(cell) < 0) {
        const auto [x, y, z] = scan.point(row);
        fail(ErrorCode::model_mismatch,
             "the model's scores at ({:.2f}, {:.2f}, {:.2f}) m are not finite; check its input features", x,
             y, z);
      }
      float* const sums = labels.probabilities.row(row);
      for (int64_t index = 0; index < width; ++index) sums[index] += shares[cell * width + index];
      labels.classes(row) =
          votes == 1 ? winners(cell) : static_cast<int32_t>(std::max_element(sums, sums + width) - sums);
      ++labelled;
    }
    total += labelled;
  });
  return total;
}

}  // namespace

void check_labelling(const ContextState& context, const Network& network, const SegmentOptions& options,
                     bool heights) {
  const Task task = network.info.task;
  if (task != Task::segmentation) {
    fail(ErrorCode::model_mismatch, "this model {}, and cannot label points",
         task == Task::features ? "is a backbone that gives features" : "classifies whole clouds");
  }
  if (reads(network, local_height_name) &&
      network.info.input_radius > max_cells_in_radius * network.info.cell) {
    fail(ErrorCode::model_mismatch,
         "this model reads {}, and its input radius of {} is more than {} cells of {}", local_height_name,
         network.info.input_radius, max_cells_in_radius, network.info.cell);
  }
  require(options.tile_size >= 0, "the tile size cannot be {}", options.tile_size);
  require(options.votes >= 1 && options.votes <= max_votes,
          "the number of votes is {}; it must be from 1 to {}", options.votes, max_votes);
  const auto [low, medium] = options.vegetation_heights;
  require(low >= 0 && low <= medium && std::isfinite(medium),
          "the heights of vegetation are {} and {}; they must rise from 0", low, medium);
  require(
      options.vegetation_heights == SegmentOptions().vegetation_heights ||
          airborne::splits_vegetation(network.info),
      "this model does not split vegetation by height; that needs an airborne one with the codes 3, 4 and 5");
  if (heights && airborne::class_index(network.info, ground_code) < 0)
    fail(ErrorCode::model_mismatch, "heights above the ground need a model with the code {} (ground)",
         ground_code);
  if (airborne::is_airborne(network.info) &&
      (needs_spheres(network) || network.cells.back() > max_airborne_cell)) {
    fail(ErrorCode::model_mismatch, "an airborne model must have no group norm, and no cell over {} m",
         max_airborne_cell);
  }
  if (reads(network, "z")) {
    context.warn(
        "this model reads absolute height, so the cloud must lie at the heights that it was trained on");
  }
}

bool needs_steps(const ModelInfo& model, bool heights) { return heights || airborne::is_airborne(model); }

SquareGrid grid_of(const Network& network, const SegmentOptions& options, bool heights) {
  SquareGrid grid =
      needs_spheres(network) ? Spheres::grid(network) : Tiling::grid(network, options.tile_size);
  // The steps make rasters of a square.
  if (needs_steps(network.info, heights) && !needs_spheres(network))
    grid.size = std::min(grid.size, Tiling::grid(network, 0).size);
  if (airborne::is_airborne(network.info)) {
    grid.max_points = max_airborne_points;
    grid.reach = airborne::relief_reach;
  }
  if (reads(network, local_height_name)) grid.margin += local_height_reach(network.info.input_radius);
  return grid;
}

void add_to_estimate(ContextState& context, const Network& network, const Piece& piece,
                     LimitEstimate& estimate) {
  std::mutex mutex;
  const auto count_rows = [&](const TileInput& tile) {
    const std::lock_guard lock(mutex);
    estimate.add(tile.context->backend(), tile.batch());
    return Array<float>();
  };
  Covers covers;
  covers.push_back(std::make_unique<Tiling>(network, piece, 0));
  for_each_tile(context, covers, {count_rows, [](const TileInput&, View<const float>) {}});
}

std::shared_ptr<const Network> with_limits(const Network& network, const LimitEstimate& estimate) {
  auto copy = std::make_shared<Network>(network);
  copy->info.neighbor_limits = estimate.limits();
  return copy;
}

void label(ContextState& context, const std::shared_ptr<const Network>& network,
           const SegmentOptions& options, std::span<const Piece> pieces, std::span<const Labels> results,
           const std::function<void(int64_t)>& report) {
  const int64_t classes = std::ssize(network->info.classes);
  Covers covers;
  for (const Piece& piece : pieces) {
    if (needs_spheres(*network)) {
      covers.push_back(std::make_unique<Spheres>(context.threads, *network, piece));
    } else {
      covers.push_back(std::make_unique<Tiling>(*network, piece, options.tile_size));
    }
  }
  std::vector<Labels> labels(results.begin(), results.end());
  std::vector<Array<float>> sums;
  for (auto& [indices, probabilities, heights] : labels) {
    if (options.votes > 1 && !probabilities.present())
      probabilities = sums.emplace_back(indices.rows, classes).view();
    for (int64_t row = 0; row < indices.rows; ++row) {
      indices(row) = -1;
      std::fill_n(probabilities.row(row), probabilities.cols, 0);
    }
  }

  std::atomic<int64_t> done{0};
  TileWork work{.start =
                    [&](const TileInput& tile) {
                      auto logits = tile.context->backend().allocate<float>(tile.points.rows(), classes);
                      const Array<float> centered = centered_features(tile, network->info);
                      Executor::of(*tile.context, network)
                          .run(tile.batch(), centered.size() > 0 ? centered : tile.features,
                               network->info.neighbor_limits, logits);
                      return logits;
                    },
                .finish =
                    [&](const TileInput& tile, View<const float> logits) {
                      done +=
                          spread(tile, logits, *pieces[tile.cover].scan, options.votes, labels[tile.cover]);
                    },
                .report = [&] { report(done / options.votes); }};
  for (int vote = 0; vote < options.votes; ++vote) {
    // Quarter turns would cut the points into the same cells again, so each goes a little further.
    work.turn = 2 * std::numbers::pi * vote / (options.votes + 0.25);
    for_each_tile(context, covers, work);
  }
}

}  // namespace kpconv
