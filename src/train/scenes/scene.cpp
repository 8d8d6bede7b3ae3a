#include "train/scenes/scene.hpp"

#include <functional>

#include "core/views.hpp"
#include "label/airborne/signals.hpp"
#include "label/las_codes.hpp"
#include "train/scenes/plants.hpp"
#include "train/scenes/solids.hpp"

namespace kpconv::scenes {
namespace {

/// For each cell, the things whose boxes meet it.
template <class Thing>
Raster<std::vector<const Thing*>> index_of(const std::vector<Thing>& things, const Box& area, double cell) {
  Raster<std::vector<const Thing*>> index(area, cell, {});
  for (const Thing& thing : things) {
    const Box box = thing.box();
    for (int row = index.index_along(1, box.low[1]); row <= index.index_along(1, box.high[1]); ++row) {
      for (int column = index.index_along(0, box.low[0]); column <= index.index_along(0, box.high[0]);
           ++column)
        index(column, row).push_back(&thing);
    }
  }
  return index;
}

struct Landscape {
  Landscape(double radius, Random& random) : Landscape(radius, chance(random, 0.2), random) {}

  Landscape(double radius, bool hall, Random& random) : terrain(radius, hall, random) {
    const bool lake = !hall && chance(random, 0.2);
    if (lake) terrain.flood(radius, random);
    if (!hall && !lake && chance(random, 0.06)) {
      const Landform valley = Landform::valley(radius, random);
      terrain.add(valley);
      add_bridge(terrain, valley, random, solids);
    }
    const bool bare = chance(random, 0.25);
    if (hall) add_hall(terrain, radius, random, solids);
    const double reach = between(random, radius, 120);
    area = Box{{0, 0}, {0, 0}}.widened(lake ? 170 : reach);
    if (hall && !solids.empty()) {
      const Box yard = solids[0].box().widened(between(random, 8, 40));
      area.include(yard.low[0], yard.low[1]);
      area.include(yard.high[0], yard.high[1]);
    }
    if (!bare && chance(random, hall ? 0.15 : 0.55)) {
      if (!hall && !lake && solids.empty() && chance(random, 0.3))
        terrain.add(Landform::terraces(radius, random));
      add_settlement(terrain, radius, random, solids);
    }
    if (chance(random, bare ? 0.15 : 0.3)) add_vehicles(radius, random, solids);
    if (!bare && chance(random, 0.2)) add_fences(radius, random, solids);
    if (!bare && chance(random, 0.75)) crowns = plant(terrain, radius, random);
    // A survey ends somewhere, and at times right beside the sample.
    if (chance(random, 0.35))
      edge = Frame(0, 0, between(random, 0, full_turn)).moved(size_between(random, 3, 90), 0);
  }

  bool surveyed(double x, double y) const { return !edge || edge->local(x, y)[0] < 0; }

  Terrain terrain;
  Solids solids;
  std::vector<Crown> crowns;
  Box area;  ///< What the relief is taken from.
  std::optional<Frame> edge;
};

class Scanner {
 public:
  Scanner(const Landscape& land, double radius, double density, Random& random)
      : land_(land),
        radius_(radius),
        density_(density),
        random_(random),
        solids_(index_of(land.solids, land.area, 10)),
        crowns_(index_of(land.crowns, Box{{0, 0}, {0, 0}}.widened(radius), 4)) {}

  ScannedPoints scan() {
    const int64_t strips = chance(random_, 0.6) ? 1 : 2 + random_.below(2);
    const double misfit = chance(random_, 0.3) ? between(random_, 0.05, 0.28) : between(random_, 0, 0.05);
    for (int64_t strip = 0; strip < strips; ++strip) {
      offset_ = strips == 1 ? 0 : misfit * static_cast<double>(strip) / static_cast<double>(strips - 1);
      fly(density_ / static_cast<double>(strips), strip > 0 && chance(random_, 0.3));
    }
    offset_ = 0;
    for (const Solid& solid : land_.solids) scan_walls(solid);
    if (scan_.codes.empty()) {
      const Surface middle = surface_at(0, 0);
      record(0, 0, middle.height, middle.code, 0, 0);
    }
    add_context();
    return std::move(scan_);
  }

 private:
  struct Surface {
    double height = 0;
    int32_t code = ground_code;
    double echoes = 1;  ///< The share of the pulses that come back.
    double brightness = 0;
  };

  Surface surface_at(double x, double y) {
    const Terrain::Spot spot = land_.terrain.at(x, y);
    Surface surface{spot.height, ground_code, 1, ground_brightness_};
    if (spot.offshore > 0) {
      // Water is a mirror: it answers where the scanner looks straight down, and from weeds near the shore.
      const auto [along, across] = nadir_.local(x, y);
      const double off_nadir = std::hypot(along / glint_length_, across) / glint_width_;
      const double echoes =
          glint_ * std::exp(-std::pow(off_nadir, 4)) + scatter_ + shallows_ * std::exp(-spot.offshore / 2);
      surface = {spot.height + ripples_(x, y), water_code, echoes, water_brightness_};
    }
    for (const Solid* solid : solids_.values[solids_.index_of(x, y)]) {
      if (solid->on_ground && surface.code != ground_code) continue;
      const double top = solid->top(x, y, surface.height);
      if (top <= surface.height || !chance(random_, solid->cover)) continue;
      const bool abutment = solid->code == bridge_code && top < spot.height + 0.6;
      surface = {top, abutment ? ground_code : solid->code, 1 - solid->lost, solid->brightness};
    }
    return surface;
  }

  void record(double x, double y, double z, int32_t code, float echo, double brightness) {
    scan_.add(x, y, z + offset_ + noise_ * bell(random_), code, echo,
              static_cast<float>(brightness + speckle_ * bell(random_)));
  }

  bool in_sample(double x, double y) const {
    return x * x + y * y < radius_ * radius_ && land_.surveyed(x, y);
  }

  void pulse(double x, double y) {
    const Surface surface = surface_at(x, y);
    leaves_.clear();
    // Nothing grows through a roof, though trees hang over one.
    for (const Crown* crown : crowns_.values[crowns_.index_of(x, y)]) {
      if (surface.code != building_code || crown->top > surface.height + 3)
        crown->meet(x, y, random_, leaves_);
    }
    std::ranges::sort(leaves_, std::greater());
    if (grass_height_ > 0 && surface.code == ground_code && meadows_(x, y) > 0 &&
        chance(random_, grass_cover_))
      leaves_.push_back(surface.height + 0.12 + grass_height_ * random_.uniform());
    // A scanner cannot tell two echoes apart within a metre or so.
    echoes_.clear();
    bool stopped = false;
    for (const double height : leaves_) {
      if (height < surface.height + 0.12) continue;
      if (echoes_.empty() || height < echoes_.back().first - dead_zone_)
        echoes_.emplace_back(height, high_vegetation_code);
      stopped = chance(random_, opacity_);
      if (stopped) break;
    }
    if (!stopped && chance(random_, surface.echoes) &&
        (echoes_.empty() || surface.height < echoes_.back().first - dead_zone_))
      echoes_.emplace_back(surface.height, surface.code);
    for (size_t index = 0; index < echoes_.size(); ++index) {
      const bool last = index + 1 == echoes_.size();
      if (first_and_last_only_ && index > 0 && !last) continue;
      const auto [height, code] = echoes_[index];
      const double brightness =
          code == high_vegetation_code ? leaf_brightness_ : surface.brightness + patches_(x, y);
      const float echo = echoes_.size() == 1 ? 0.0F : last ? -1.0F : 1.0F;
      record(x, y, height, code, echo, brightness - (echo == 0 ? 0 : 0.8));
    }
  }

  /// One strip, of scan lines or of pulses that thinning has left in no order.
  void fly(double density, bool in_part) {
    const Frame frame = Frame::near_origin(1, random_);
    const double end = in_part ? between(random_, -radius_, radius_) : radius_;
    const double ratio = chance(random_, 0.5) ? 1 : size_between(random_, 1, 7);
    const std::array gap{std::sqrt(ratio / density), std::sqrt(1 / (ratio * density))};
    const double jitter = chance(random_, 0.4) ? 6 : size_between(random_, 0.05, 1);
    const double reach = radius_ + jitter * gap[0] / 2;
    for (int line = 0; line * gap[0] < end + reach; ++line) {
      const double start = gap[1] * random_.uniform() - reach;
      for (int index = 0; start + index * gap[1] < reach; ++index) {
        const double along = (line + jitter * (random_.uniform() - 0.5)) * gap[0] - reach;
        const auto [x, y] = frame.world(along, start + (index + jitter * (random_.uniform() - 0.5)) * gap[1]);
        if (in_sample(x, y)) pulse(x, y);
      }
    }
  }

  void scan_walls(const Solid& solid) {
    if (solid.walls == 0 || solid.round || !solid.box().meets(Box{{0, 0}, {0, 0}}.widened(radius_))) return;
    const double inset = solid.code == building_code ? between(random_, 0.02, 0.5) : 0.02;
    const double tallest =
        solid.height - (solid.on_ground ? 0 : land_.terrain.height(solid.frame.x, solid.frame.y));
    for (int side = 0; side < 4; ++side) {
      // A scanner sees only the walls that face it.
      if (chance(random_, 0.4)) continue;
      const int axis = side % 2;
      const auto count = static_cast<int>(2 * solid.half[axis] * tallest * solid.walls * density_);
      for (int index = 0; index < count; ++index) {
        std::array<double, 2> place{};
        const auto at = [&](double depth) {
          place[1 - axis] = (side < 2 ? 1 : -1) * (solid.half[1 - axis] - depth);
          return solid.frame.world(place[0], place[1]);
        };
        place[axis] = between(random_, -1, 1) * solid.half[axis];
        const auto [x, y] = at(inset + 0.03 * bell(random_));
        if (!in_sample(x, y)) continue;
        const auto [beside_x, beside_y] = at(-0.3);
        const double foot = surface_at(beside_x, beside_y).height + 0.2;
        const double eaves = solid.top(x, y, foot - 0.2);
        if (foot < eaves) record(x, y, between(random_, foot, eaves), solid.code, 0, solid.brightness - 0.5);
      }
    }
  }

  /// Round the sample, one pulse stands for each cell of the relief.
  void add_context() {
    Raster<float> lowest = airborne::empty_lowest(land_.area);
    const double pulses = density_ * lowest.cell() * lowest.cell();
    lowest.for_each([&](int column, int row) {
      const double x = lowest.centre(0, column);
      const double y = lowest.centre(1, row);
      if (x * x + y * y < (radius_ - 1) * (radius_ - 1) || !land_.surveyed(x, y)) return;
      const Surface surface = surface_at(x, y);
      const double echoes = pulses * surface.echoes;
      if (echoes > 6 || !chance(random_, std::exp(-echoes)))
        lowest(column, row) = static_cast<float>(surface.height);
    });
    const View<const float> points = view_of(scan_.points, 3);
    lower_to(lowest, points);
    const Raster<airborne::Relief> relief = airborne::relief_of(lowest);
    const View<float> features = view_of(scan_.features, airborne::feature_count);
    airborne::IntensityRanks ranks;
    for (int64_t row = 0; row < points.rows; ++row) ranks.add(features(row, airborne::intensity_rank));
    // A tile is ranked as a whole, and holds other things too.
    for (int64_t row = 0; row < points.rows; ++row) ranks.add(static_cast<float>(0.7 * bell(random_)));
    ranks.finish();
    for (int64_t row = 0; row < points.rows; ++row) {
      airborne::write_measured(relief.under(points.row(row)), features(row, airborne::echo),
                               ranks(features(row, airborne::intensity_rank)), features.row(row));
    }
  }

  const Landscape& land_;
  double radius_;
  double density_;
  Random& random_;
  Raster<std::vector<const Solid*>> solids_;
  Raster<std::vector<const Crown*>> crowns_;

  double noise_ = size_between(random_, 0.006, density_ < 3 ? 0.1 : 0.06);
  double dead_zone_ = size_between(random_, 0.5, 3);
  double opacity_ = between(random_, 0.2, 0.8);
  bool first_and_last_only_ = chance(random_, 0.3);
  double speckle_ = size_between(random_, 0.08, 0.5);
  double ground_brightness_ = between(random_, -0.4, 0.8);
  double leaf_brightness_ = between(random_, -0.7, 0.5);
  double water_brightness_ = chance(random_, 0.8) ? between(random_, -2, -0.3) : between(random_, 0, 2);
  Waves patches_{size_between(random_, 8, 80), between(random_, 0, 0.7), random_};
  Waves meadows_{size_between(random_, 8, 80), 1, random_};
  double grass_height_ = chance(random_, 0.15) && !land_.crowns.empty() ? size_between(random_, 0.2, 1) : 0;
  double grass_cover_ = between(random_, 0.1, 0.8);
  Frame nadir_ = Frame::near_origin(radius_, random_);
  double glint_width_ = size_between(random_, 8, 60);
  double glint_length_ = size_between(random_, 1, 10);  ///< In widths.
  double glint_ = chance(random_, 0.8) ? size_between(random_, 0.08, 1) : 0;
  double scatter_ = size_between(random_, 0.0003, 0.06) / density_;
  double shallows_ = between(random_, 0, 0.5);
  Waves ripples_{size_between(random_, 2, 12), size_between(random_, 0.003, 0.08), random_};

  double offset_ = 0;  ///< Of the strip's heights.
  std::vector<double> leaves_;
  std::vector<std::pair<double, int32_t>> echoes_;
  ScannedPoints scan_;
};

}  // namespace

ScannedPoints generate_scene(double radius, double density, Random& random) {
  const Landscape land(radius, random);
  return Scanner(land, radius, density, random).scan();
}

}  // namespace kpconv::scenes
