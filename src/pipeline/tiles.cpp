#include "pipeline/tiles.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "ops/arguments.hpp"

namespace kpconv {
namespace {

constexpr int64_t grain = 16384;

/// A tile is split in four beyond these, which bounds the memory of a pass.
constexpr int64_t most_cells = 1'000'000;
constexpr int64_t most_raw_points = 8'000'000;

/// In coarsest cells. With this margin, 99.99% of an airborne scan's labels equal those of a single pass.
constexpr double margin_cells = 2;

/// Scanners round coordinates, so many lie exactly on a cell's border, where the origin of the tile would
/// decide their cell. Shifting all by this share of a cell decides it the same way in every tile.
constexpr double border_shift = 1.0 / 1024;

double default_tile_size(const std::vector<double>& cells) {
  return std::max(32 * cells.back(), 1024 * cells.front());
}

/// A square's place on a grid in map coordinates. Doubles, so that no coordinate overflows.
using Place = std::array<double, 2>;

struct Square {
  std::vector<std::vector<int32_t>> parts;  ///< Its rows and its margin's, ascending, in pieces.
  bool owns_points = false;
};

class Tiler {
 public:
  Tiler(detail::ContextState& context, const Network& network, const Scan& scan,
        const std::function<void(const TileInput&)>& visit)
      : threads_(context.threads),
        backend_(context.backend()),
        scan_(scan),
        visit_(visit),
        cell_(network.cells.front()),
        coarsest_(network.cells.back()) {}

  void run(double tile_size) const {
    // The tolerance keeps a size that is a whole number of cells from being rounded up to one more.
    const double size = std::max(1.0, std::ceil(tile_size / coarsest_ - 1e-9)) * coarsest_;
    for (auto& [place, square] : distribute(scan_.size(), nullptr, size))
      process(place, size, std::move(square));
  }

 private:
  static double index_of(double coordinate, double size) { return std::floor(coordinate / size) + 0.0; }

  /// Hands each finite point among `rows`, or among all without them, to the squares that it is in or near.
  std::map<Place, Square> distribute(int64_t count, const int32_t* rows, double size) const {
    struct Part {
      std::vector<int32_t> rows;
      bool owns_points = false;
    };
    const double margin = margin_cells * coarsest_;
    std::vector<std::map<Place, Part>> found(divide_up(count, grain));
    threads_.parallel_for(count, grain, [&](Chunk chunk) {
      auto& parts = found[chunk.index];
      auto recent = parts.end();
      for (int64_t i = chunk.begin; i < chunk.end; ++i) {
        const auto row = rows != nullptr ? rows[i] : static_cast<int32_t>(i);
        const auto [x, y, z] = scan_.point(row);
        if (!std::isfinite(x + y + z)) continue;
        const Place own{index_of(x, size), index_of(y, size)};
        const Place low{index_of(x - margin, size), index_of(y - margin, size)};
        const Place high{index_of(x + margin, size), index_of(y + margin, size)};
        for (int dx = 0; dx <= high[0] - low[0] && dx <= 2 * margin_cells; ++dx) {
          for (int dy = 0; dy <= high[1] - low[1] && dy <= 2 * margin_cells; ++dy) {
            const Place place{low[0] + dx, low[1] + dy};
            if (recent == parts.end() || recent->first != place) recent = parts.try_emplace(place).first;
            if (recent->second.rows.empty() || recent->second.rows.back() != row)
              recent->second.rows.push_back(row);
            recent->second.owns_points |= place == own;
          }
        }
      }
    });
    std::map<Place, Square> squares;
    for (auto& parts : found) {
      for (auto& [place, part] : parts) {
        squares[place].parts.push_back(std::move(part.rows));
        squares[place].owns_points |= part.owns_points;
      }
    }
    return squares;
  }

  void process(const Place& place, double size, Square square) const {
    if (!square.owns_points) return;
    std::vector<int32_t> rows;
    for (const auto& part : square.parts) rows.insert(rows.end(), part.begin(), part.end());
    square = {};
    const bool can_split = std::isfinite(size) && size / 2 >= 2 * margin_cells * coarsest_;
    if ((!can_split || std::ssize(rows) <= most_raw_points) && visit_whole(place, size, rows, can_split))
      return;
    for (auto& [quarter, part] : distribute(std::ssize(rows), rows.data(), size / 2)) {
      const Place parent{std::floor(quarter[0] / 2), std::floor(quarter[1] / 2)};
      if (parent == place) process(quarter, size / 2, std::move(part));
    }
  }

  /// A multiple of the coarsest cell: the tile's corner, at the height of its middle point. A stray point
  /// does not move a median.
  std::array<double, 3> origin_of(const Place& place, double size, const std::vector<int32_t>& rows) const {
    std::array<double, 3> origin{};
    for (int axis = 0; axis < 3; ++axis) {
      if (axis < 2 && std::isfinite(size)) {
        origin[axis] = place[axis] * size;
      } else {
        std::vector<double> sample;
        for (size_t i = 0; i < rows.size(); i += rows.size() / 255 + 1)
          sample.push_back(scan_.point(rows[i])[axis]);
        std::ranges::sort(sample);
        origin[axis] = sample[sample.size() / 2];
      }
      origin[axis] = std::round(origin[axis] / coarsest_) * coarsest_ - border_shift * cell_;
    }
    return origin;
  }

  /// Returns false, having done nothing, if the tile should be split.
  bool visit_whole(const Place& place, double size, const std::vector<int32_t>& rows, bool can_split) const {
    const int64_t count = std::ssize(rows);
    const std::array<double, 3> origin = origin_of(place, size, rows);
    Array<float> raw_points(count, 3);
    Array<float> raw_features(count, scan_.feature_count());
    Array<int32_t> owned_rows(count, 1);
    threads_.parallel_for(count, grain, [&](Chunk chunk) {
      for (int64_t i = chunk.begin; i < chunk.end; ++i) {
        const std::array<double, 3> point = scan_.point(rows[i]);
        for (int axis = 0; axis < 3; ++axis)
          raw_points(i, axis) = static_cast<float>(point[axis] - origin[axis]);
        scan_.write_features(rows[i], &raw_features(i));
        owned_rows(i) = Place{index_of(point[0], size), index_of(point[1], size)} == place ? rows[i] : -1;
      }
    });

    const Input<float> positions(backend_, raw_points);
    const std::array<int64_t, 2> raw_starts{0, count};
    std::array<int64_t, 2> starts{};
    const Cells cells = backend_.group_cells({*positions, raw_starts}, inverse_of_cell(cell_), starts);
    if (can_split && cells.count > most_cells) return false;
    auto points = backend_.allocate<float>(cells.count, 3);
    auto features = backend_.allocate<float>(cells.count, raw_features.cols());
    backend_.cell_means(cells, *positions, points);
    backend_.cell_means(cells, *Input<float>(backend_, raw_features), features);
    visit_({{points, starts}, features, cells, owned_rows});
    return true;
  }

  const Threads& threads_;
  Backend& backend_;
  const Scan& scan_;
  const std::function<void(const TileInput&)>& visit_;
  double cell_;
  double coarsest_;
};

}  // namespace

void for_each_tile(detail::ContextState& context, const Network& network, const Scan& scan, double tile_size,
                   const std::function<void(const TileInput&)>& visit) {
  require(tile_size >= 0, "the tile size cannot be {}", tile_size);
  Tiler(context, network, scan, visit).run(tile_size == 0 ? default_tile_size(network.cells) : tile_size);
}

}  // namespace kpconv
