#include "label/airborne/suitability.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "label/airborne/point_tree.hpp"
#include "label/tiles/squares.hpp"

namespace kpconv::airborne {
namespace {

constexpr int64_t min_points = 2000;
constexpr int64_t max_samples = 20'000;
constexpr size_t probes = 1000;
constexpr size_t neighbors = 12;

struct Sample {
  std::vector<Position> points;
  double stands_for = 1;  ///< The points that each one stands for.
};

Sample sample_of(View<const double> points) {
  Sample sample;
  const int64_t stride = divide_up(points.rows, max_samples);
  // A fixed stride could pick one beam of a scanner.
  Random random(0);
  for (int64_t first = 0; first + stride <= points.rows; first += stride) {
    const double* point = points.row(first + random.below(stride));
    if (std::abs(point[0]) + std::abs(point[1]) + std::abs(point[2]) < 1e12)
      sample.points.push_back({point[0], point[1], point[2]});
  }
  std::ranges::sort(sample.points);
  sample.points.erase(std::unique(sample.points.begin(), sample.points.end()), sample.points.end());
  sample.stands_for = static_cast<double>(stride);
  return sample;
}

/// Calls `visit` with the offsets of the nearest points, over the first `Axes` axes, from each of some
/// points.
template <int Axes, class Visit>
void probe(const Sample& sample, const Visit& visit) {
  const PointTree<Axes> tree(sample.points);
  for (size_t index = 0; index < probes; ++index)
    visit(tree.template offsets<neighbors>(sample.points[index * sample.points.size() / probes]));
}

/// Of the plane through the widest triangle, if all the points lie near it.
std::optional<Position> normal_of(const std::array<Position, neighbors>& offsets) {
  const Position& farthest = offsets.back();
  Position normal{};
  for (const Position& offset : offsets)
    normal = std::ranges::max(normal, cross(farthest, offset), {}, length);
  const double area = length(normal);
  if (!(area > 0.35 * dot(farthest, farthest))) return {};
  for (double& part : normal) part /= area;
  const auto lies_on = [&](const Position& offset) {
    return std::abs(dot(normal, offset)) < 0.25 * length(farthest);
  };
  return std::ranges::all_of(offsets, lies_on) ? std::optional(normal) : std::nullopt;
}

/// What is measured of a cloud. Lengths are in metres, as they were read.
struct Looks {
  explicit Looks(const Sample& sample) {
    for (int axis = 0; axis < 3; ++axis) {
      std::vector<double> values;
      for (const Position& point : sample.points) values.push_back(point[axis]);
      const auto percentile = [&](int64_t percent) {
        const auto place = values.begin() + std::ssize(values) * percent / 100;
        std::ranges::nth_element(values, place);
        return *place;
      };
      middle[axis] = percentile(50);
      const double low = percentile(1);
      extent[axis] = percentile(99) - low;
    }
    probe<3>(sample, [&](const auto& offsets) {
      if (const std::optional<Position> normal = normal_of(offsets)) normals.push_back(*normal);
    });
    std::vector<double> spacings;
    probe<2>(sample, [&](const auto& offsets) {
      const double reach = std::hypot(offsets.back()[0], offsets.back()[1]);
      spacings.push_back(reach * std::sqrt(std::numbers::pi / neighbors / sample.stands_for));
      const auto towers = [&](const Position& offset) {
        return std::abs(offset[2]) > std::max(150.0, 1.5 * reach);
      };
      towering += std::ranges::count_if(offsets, towers) >= 2 ? 1.0 / probes : 0;
    });
    std::ranges::sort(spacings);
    spacing = spacings[probes / 2];

    std::map<Place, int> cells;
    for (const Position& point : sample.points)
      ++cells[place_of(point[0], point[1], std::max(extent[0], extent[1]) / 50 + 1e-9)];
    std::vector<int> counts;
    for (const auto& [place, count] : cells) counts.push_back(count);
    std::ranges::sort(counts, std::greater());
    for (size_t index = 0; index <= counts.size() / 10; ++index)
      crowded += counts[index] / static_cast<double>(sample.points.size());
  }

  /// The share of the flat patches whose normal is between these angles from an axis, in degrees.
  double facing(int axis, double minimum, double maximum) const {
    const auto within = [&](const Position& normal) {
      const double angle = std::acos(std::min(1.0, std::abs(normal[axis]))) * 180 / std::numbers::pi;
      return angle >= minimum && angle <= maximum;
    };
    return static_cast<double>(std::ranges::count_if(normals, within)) /
           std::max(100.0, static_cast<double>(normals.size()));
  }

  /// Whether the land is level across this axis, as no real slope is across x or y.
  bool is_up(int axis) const {
    Position mean{};
    for (const Position& normal : normals) {
      for (int part = 0; part < 3; ++part) mean[part] += normal[axis] * normal[part];
    }
    // A thin slice of a survey is flat across its cut, but is no higher than its trees.
    const bool wide = extent[axis] > 0.1 * extent[2] ||
                      facing(axis, 0, 40) * static_cast<double>(normals.size()) > 0.8 * probes ||
                      extent[2] > 100;
    return wide && extent[2] > 20 && extent[2] > extent[axis] && facing(axis, 0, 40) > 0.6 &&
           facing(2, 0, 45) < 0.15 && std::abs(mean[2]) < (extent[2] > 1000 ? 0.4 : 0.12) * mean[axis];
  }

  Position middle{};
  Position extent{};
  std::vector<Position> normals;  ///< Of the probes that are flat.
  double spacing = 0;             ///< Seen from above.
  double towering = 0;  ///< The share of the probes with something far higher than any tree beside them.
  double crowded = 0;   ///< The share of the points on the densest tenth of the ground.
};

[[noreturn]] void refuse(const std::string& reason, const char* advice) {
  fail(ErrorCode::model_mismatch,
       "this does not look like an airborne survey, which the model is for: {}; {}, or label it anyway with "
       "--force",
       reason, advice);
}

}  // namespace

void check_suitable(View<const double> points, View<const double> signals) {
  if (points.rows < min_points) return;
  const Sample sample = sample_of(points);
  if (sample.points.size() < probes) return;
  const Looks looks(sample);
  for (int axis = 0; axis < 2; ++axis) {
    if (looks.is_up(axis))
      refuse(fmt::format("{} seems to point up, and z must", axis == 0 ? 'X' : 'Y'),
             "swap the axes, choose another --model");
  }
  if (looks.spacing > 2.5 &&
      (looks.towering > 0.02 || looks.extent[2] > 9000 || std::abs(looks.middle[2]) > 9000)) {
    refuse(fmt::format(
               "it is {:.0f} m wide and {:.0f} m high, with points {:.0f} m apart, so its unit seems to be "
               "centimetres or millimetres",
               std::max(looks.extent[0], looks.extent[1]), looks.extent[2], looks.spacing),
           "give the unit with --units");
  }

  int64_t layered = 0;
  for (int64_t row = 0; row < signals.rows; ++row)
    layered += std::bit_cast<Signal>(signals(row)).echo != 0 ? 1 : 0;
  const bool single_echoes = 50 * layered < signals.rows;
  const double walls = looks.facing(2, 70, 90);
  const double across = std::max(looks.extent[0], looks.extent[1]);
  const double level = looks.facing(2, 0, 20);
  if (across < 60 && looks.extent[2] < 8 && looks.spacing < 0.05 && walls > 0.25 && single_echoes) {
    refuse(fmt::format("it is {:.1f} m wide and {:.0f}% of its surfaces are upright, as in a room", across,
                       100 * walls),
           "name a model for such scans with --model");
  }
  // A drone that hovers makes a crowd too, so there must be a second sign. A car's scanner sees nothing high,
  // and its frame has the origin a little above the road.
  const bool own_frame =
      std::hypot(looks.middle[0], looks.middle[1]) < 0.25 * across && std::abs(looks.middle[2]) < 3.5;
  const bool from_a_car =
      single_echoes && looks.extent[2] < 15 && (own_frame || (looks.crowded > 0.6 && walls > 0.025));
  const bool facades = looks.spacing < 0.15 && looks.crowded > 0.5 && walls > 0.1;
  if (across > 20 && looks.spacing < 0.3 && looks.crowded > 0.4 && level > 0.1 && (from_a_car || facades)) {
    refuse(fmt::format("{:.0f}% of its points crowd on a tenth of its ground, as in a scan from a street",
                       100 * looks.crowded),
           "name a model for such scans with --model");
  }
}

}  // namespace kpconv::airborne
