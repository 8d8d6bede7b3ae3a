#include "label/airborne/noise.hpp"

#include "label/terrain/plane.hpp"

namespace kpconv::airborne {
namespace {

// Heights are in metres, and reaches in columns.
constexpr float joining_gap = 1;
constexpr float min_depth = 1.6F;
constexpr float min_clearance = 8;
/// Few wires hang higher than the first, and nothing stands higher than the second.
constexpr float above_wires = 60;
constexpr float above_everything = 300;
constexpr int max_layers_in_a_patch = 2000;

/// Points of one column with no gap in height.
struct Layer {
  std::span<const Columns::Entry> entries;
  int column = 0;
  int row = 0;
  int32_t cluster = 0;

  float low() const { return entries.front().z; }
  float high() const { return entries.back().z; }
};

/// Layers that touch.
struct Cluster {
  int64_t points = 0;
  int layers = 0;
  int sunken = 0;  ///< Those of its layers that lie under a surface.
  int floating = 0;
};

class NoiseFinder {
 public:
  NoiseFinder(View<const float> points, const Columns& columns)
      : points_(points), stacks_(columns.raster(std::array<int32_t, 2>{})) {
    stacks_.for_each(
        [&](int column, int row) { add_layers(columns[row * stacks_.width() + column], column, row); });
    join_layers();
  }

  std::vector<int32_t> noise() {
    for (const Layer& layer : layers_) {
      Cluster& cluster = clusters_[layer.cluster];
      if (cluster.layers > max_layers_in_a_patch) continue;
      cluster.sunken += is_sunken(layer) ? 1 : 0;
      cluster.floating += is_floating(layer) ? 1 : 0;
    }
    std::vector<int32_t> rows;
    for (const Layer& layer : layers_) {
      const Cluster& cluster = clusters_[layer.cluster];
      if (2 * cluster.sunken < cluster.layers && cluster.floating < cluster.layers) continue;
      for (const Columns::Entry& entry : layer.entries) rows.push_back(entry.row);
    }
    return rows;
  }

 private:
  using Stack = std::array<int32_t, 2>;

  std::span<const Layer> layers_of(const Stack& stack) const {
    return {layers_.data() + stack[0], layers_.data() + stack[1]};
  }

  void add_layers(std::span<const Columns::Entry> entries, int column, int row) {
    stacks_(column, row)[0] = static_cast<int32_t>(layers_.size());
    for (size_t first = 0, end = 1; first < entries.size(); ++end) {
      if (end < entries.size() && entries[end].z - entries[end - 1].z <= joining_gap) continue;
      layers_.push_back(
          {entries.subspan(first, end - first), column, row, static_cast<int32_t>(layers_.size())});
      first = end;
    }
    stacks_(column, row)[1] = static_cast<int32_t>(layers_.size());
  }

  int32_t root_of(int32_t layer) {
    while (layers_[layer].cluster != layer)
      layer = layers_[layer].cluster = layers_[layers_[layer].cluster].cluster;
    return layer;
  }

  void join_stacks(Stack own, Stack other) {
    while (own[0] < own[1] && other[0] < other[1]) {
      const Layer& a = layers_[own[0]];
      const Layer& b = layers_[other[0]];
      if (a.low() - b.high() <= joining_gap && b.low() - a.high() <= joining_gap) {
        const int32_t first = root_of(own[0]);
        const int32_t second = root_of(other[0]);
        layers_[std::max(first, second)].cluster = std::min(first, second);
      }
      ++(a.high() < b.high() ? own : other)[0];
    }
  }

  void join_layers() {
    stacks_.for_each([&](int column, int row) {
      for (const auto& [dx, dy] : {std::pair(-1, 0), {-1, -1}, {0, -1}, {1, -1}}) {
        if (stacks_.has(column + dx, row + dy))
          join_stacks(stacks_(column, row), stacks_(column + dx, row + dy));
      }
    });
    clusters_.resize(layers_.size());
    for (int32_t index = 0; index < std::ssize(layers_); ++index) {
      Cluster& cluster = clusters_[layers_[index].cluster = root_of(index)];
      cluster.points += std::ssize(layers_[index].entries);
      ++cluster.layers;
    }
  }

  /// Whether `other` belongs to something so much larger that `layer` may be judged by it.
  bool outweighs(const Layer& other, const Layer& layer) const {
    const Cluster& larger = clusters_[other.cluster];
    return larger.layers >= 8 && larger.points >= 3 * clusters_[layer.cluster].points;
  }

  const Layer* floor_of(const Stack& stack, const Layer& layer) const {
    for (const Layer& other : layers_of(stack)) {
      if (outweighs(other, layer)) return &other;
    }
    return nullptr;
  }

  /// From the top of `layer` to the bottom of `other`.
  std::array<float, 3> offset(const Layer& layer, const Layer& other) const {
    const float* from = points_.row(layer.entries.back().row);
    const float* to = points_.row(other.entries.front().row);
    return {to[0] - from[0], to[1] - from[1], to[2] - from[2]};
  }

  /// A plane through the lower part of the floors, which are the ground where roofs and trees stand beside
  /// it.
  static Plane surface_of(std::span<std::array<float, 3>> floors) {
    std::ranges::sort(floors, {}, [](const auto& floor) { return std::tie(floor[2], floor[0], floor[1]); });
    Plane plane{floors[floors.size() / 4][2]};
    for (const float tolerance : {1.5F, 0.7F, 0.3F, 0.2F}) {
      PlaneFit fit;
      for (const auto& [x, y, z] : floors) {
        const float off = std::clamp((z - plane.at(x, y)) / tolerance, -1e3F, 1e3F);
        fit.add(x, y, z, 1 / ((1 + off * off) * (1 + off * off)));
      }
      plane = fit.plane(0.1F);
    }
    return plane;
  }

  /// The layers of other clusters within `reach` columns and `rise` metres.
  int company_of(const Layer& layer, int reach, float rise) const {
    int company = 0;
    stacks_.around(layer.column, layer.row, reach, [&](const Stack& stack) {
      for (const Layer& other : layers_of(stack)) {
        const bool near = other.high() > layer.low() - rise && other.low() < layer.high() + rise;
        company += near && other.cluster != layer.cluster ? 1 : 0;
      }
    });
    return company;
  }

  bool is_sunken(const Layer& layer) const {
    const Layer* own_floor = floor_of(stacks_(layer.column, layer.row), layer);
    if (own_floor != nullptr && own_floor->low() < layer.high()) return false;
    std::array<std::array<float, 3>, 25> room{};
    size_t covered = 0;
    size_t occupied = 0;
    unsigned sides = 0;
    stacks_.around(layer.column, layer.row, 2, [&](const Stack& stack) {
      occupied += stack[0] < stack[1] ? 1 : 0;
      const Layer* floor = floor_of(stack, layer);
      if (floor == nullptr) return;
      room[covered++] = offset(layer, *floor);
      sides |= 1U << ((floor->column > layer.column ? 1 : 0) + (floor->row > layer.row ? 2 : 0));
    });
    // The face of a cliff, or water beside a quay, is covered on one side only.
    if (covered < 5 || 4 * covered < 3 * occupied || (own_floor == nullptr && sides != 15)) return false;
    const std::span floors(room.data(), covered);
    const Plane surface = surface_of(floors);
    if (surface.z < min_depth) return false;
    if (surface.z > above_wires + 40)
      return std::ranges::all_of(floors, [](const auto& floor) { return floor[2] > above_wires; });
    const auto level_with = [&](const std::array<float, 3>& floor) {
      return floor[2] - surface.at(floor[0], floor[1]) + surface.z < joining_gap;
    };
    const auto smooth = std::ranges::count_if(floors, [&](const auto& floor) {
      return std::abs(floor[2] - surface.at(floor[0], floor[1])) < 0.25F;
    });
    if (std::ranges::any_of(floors, level_with)) return false;
    // A canopy is rough, as some ground is. But other pulses get through a canopy too.
    if (smooth < 5 || 3 * smooth < std::ssize(floors)) return company_of(layer, 8, min_depth) == 0;
    // Under a roof or a hedge, it may be the ground that goes on beside that, and no lower.
    int beside = 0;
    stacks_.around(layer.column, layer.row, 8, [&](const Stack& stack) {
      const Layer* floor = floor_of(stack, layer);
      if (floor == nullptr) return;
      const std::array<float, 3> far = offset(layer, *floor);
      beside += std::abs(far[2]) < 0.5F && level_with(far) ? 1 : 0;
    });
    return beside < 8;
  }

  bool is_floating(const Layer& layer) const {
    float clearance = no_height;
    for (const int reach : {0, 4, 12}) {
      if (reach > 4 && clearance != no_height) break;
      stacks_.around(layer.column, layer.row, reach, [&](const Stack& stack) {
        for (const Layer& other : layers_of(stack)) {
          if (outweighs(other, layer)) clearance = std::min(clearance, layer.low() - other.high());
        }
      });
      if (clearance < min_clearance) return false;
    }
    if (clearance == no_height) return false;
    if (clearance > above_everything) return true;
    const Cluster& cluster = clusters_[layer.cluster];
    if (cluster.layers > (clearance > above_wires ? 9 : 4) ||
        cluster.points > (clearance > above_wires ? 60 : 8))
      return false;
    // A thinly scanned wire or tree falls into many small clusters.
    return company_of(layer, 7, 6) <= (clearance > above_wires ? 10 : 1);
  }

  View<const float> points_;
  Raster<Stack> stacks_;  ///< The range of each column's layers.
  std::vector<Layer> layers_;
  std::vector<Cluster> clusters_;  ///< By their first layer.
};

}  // namespace

std::vector<int32_t> find_noise(View<const float> points, const Columns& columns) {
  return NoiseFinder(points, columns).noise();
}

}  // namespace kpconv::airborne
