#include "net/run/pyramid.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/views.hpp"

namespace kpconv {
namespace {

/// The radius of each level's convolution table or, where it has none, of its pooling table.
std::vector<float> level_radii(const Network& network) {
  const std::vector<NodeShape>& shapes = network.shapes;
  std::vector<std::pair<bool, double>> best(network.cells.size());
  for (size_t index = 0; index < shapes.size(); ++index) {
    const Node& node = network.nodes[index];
    if (!reads_neighbors(node.op) || node.nearest) continue;
    const int level = shapes[node.inputs[0]].level;
    best[level] = std::max(best[level], {shapes[index].level == level, node.radius});
  }
  std::vector<float> radii;
  radii.reserve(best.size());
  for (const auto& [within_level, radius] : best) radii.push_back(static_cast<float>(radius));
  return radii;
}

}  // namespace

void Pyramid::build(Backend& backend, const std::vector<double>& cells, const Batch& input,
                    Capacities capacities) {
  input_ = input;
  levels_.resize(cells.size());
  for (int index = 1; index < std::ssize(cells); ++index) {
    const Batch fine = level(index - 1);
    Level& coarse = levels_[index];
    coarse.starts.resize(input.starts.size());
    if (capacities.status != nullptr) {
      const int64_t room = coarse.starts[1] = capacities.level_points[index];
      coarse.points = backend.allocate<float>(room, 3);
      coarse.count = backend.allocate<int32_t>(1);
      // On a surface, cells of twice the size are three or four times fewer.
      coarse.live = {coarse.count.data(), std::min(room, fine.live.usual / 3)};
      backend.typed->subsample({fine, static_cast<float>(1 / cells[index]), fine.points, coarse.points,
                                coarse.count.data(), capacities.status});
      continue;
    }
    coarse.cells = backend.sampling->group_cells({fine, static_cast<float>(1 / cells[index]), coarse.starts});
    coarse.points = backend.allocate<float>(coarse.cells.count, 3);
    backend.sampling->cell_means({coarse.cells, fine.points, coarse.points});
  }
}

void Pyramid::upload_to(Backend& device, const Batch& input) {
  input_ = input;
  for (Level& level : std::span(levels_).subspan(1)) {
    level.points = upload(device, level.points.view());
    for (Array<int32_t>* array : {&level.cells.members, &level.cells.starts})
      *array = upload(device, array->view());
  }
}

void Pyramid::release() {
  for (Level& level : levels_) {
    level.cells = {};
    level.points = {};
    level.count = {};
    level.live = {};
  }
}

LimitEstimate::LimitEstimate(const Network& network)
    : cells_(network.cells),
      radii_(level_radii(network)),
      kept_(cells_.size()),
      rows_by_length_(cells_.size()) {
  for (const Node& node : network.nodes) {
    if (!reads_neighbors(node.op) || !node.nearest) continue;
    const int level = network.shapes[node.inputs[0]].level;
    kept_[level] = network.info.neighbor_limits[level];
    radii_[level] = 0;
  }
}

void LimitEstimate::add(Backend& backend, const Batch& batch) {
  points_ += batch.points.rows;
  Pyramid pyramid;
  pyramid.build(backend, cells_, batch);
  for (int index = 0; index < std::ssize(cells_); ++index) {
    if (radii_[index] == 0) continue;
    const Batch level = pyramid.level(index);
    auto lengths = backend.allocate<int32_t>(level.points.rows);
    backend.search->count_neighbors({{level, level, radii_[index]}, lengths});
    for (const int32_t length : download(backend, lengths.view())) ++rows_by_length_[index][length];
  }
}

std::vector<int> LimitEstimate::limits() const {
  std::vector<int> limits;
  for (const auto& histogram : rows_by_length_) {
    int64_t rows = 0;
    for (const auto& [length, count] : histogram) rows += count;
    int limit = std::max(kept_[limits.size()], 1);
    int64_t held = 0;
    for (auto entry = histogram.begin(); 10 * held < 9 * rows; ++entry) {
      held += entry->second;
      limit = std::clamp(entry->first, 1, max_neighbor_limit);
    }
    limits.push_back(limit);
  }
  return limits;
}

std::string LimitEstimate::warning(const std::string& source) const {
  return fmt::format(
      "the model does not record its neighbour limits; estimated {} from {}. Give those of its training for "
      "the same results everywhere",
      fmt::join(limits(), ","), source);
}

}  // namespace kpconv
