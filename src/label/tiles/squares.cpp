#include "label/tiles/squares.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace kpconv {
namespace {

constexpr int64_t grain = 16384;

/// What one chunk of points gives to one square.
struct Part {
  std::vector<int32_t> rows;
  int64_t owned = 0;
  int32_t* destination = nullptr;
};
using Parts = std::map<Place, Part>;

/// Points in no order jump among a few squares, which a small table finds sooner than the map.
class PartFinder {
 public:
  explicit PartFinder(Parts& parts) : parts_(parts) {}

  Parts::value_type& operator()(const Place& place) {
    const auto low_bits = [](double index) {
      return std::abs(index) < 1e15 ? static_cast<int64_t>(index) & 7 : 0;
    };
    Parts::value_type*& slot = slots_[8 * low_bits(place[0]) + low_bits(place[1])];
    if (slot == nullptr || slot->first != place) slot = &*parts_.try_emplace(place).first;
    return *slot;
  }

 private:
  Parts& parts_;
  std::array<Parts::value_type*, 64> slots_{};
};

/// Where points go to this square alone, with room for rounding.
Box interior_of(const Place& place, double size, double margin) {
  if (std::isinf(size)) return {{-size, -size}, {size, size}};
  const Box box = GridSquare{place, size}.box();
  return box.widened(-margin - 1e-9 * (std::abs(box.low[0]) + std::abs(box.low[1]) + size));
}

/// Returns the last part that got the point.
Parts::value_type* hand_out(int32_t row, double x, double y, double size, double margin, PartFinder& find) {
  Parts::value_type* recent = nullptr;
  const Place low = place_of(x - margin, y - margin, size);
  const Place high = place_of(x + margin, y + margin, size);
  const Place own = low == high ? low : place_of(x, y, size);
  // Far enough out, adding 1 to an index changes nothing. The second bounds end the loops there.
  for (int dx = 0; dx <= high[0] - low[0] && (dx - 1) * size <= 2 * margin; ++dx) {
    for (int dy = 0; dy <= high[1] - low[1] && (dy - 1) * size <= 2 * margin; ++dy) {
      const Place place{low[0] + dx, low[1] + dy};
      recent = &find(place);
      Part& part = recent->second;
      if (!part.rows.empty() && part.rows.back() == row) continue;
      part.rows.push_back(row);
      part.owned += place == own ? 1 : 0;
    }
  }
  return recent;
}

}  // namespace

std::vector<Tile> distribute(const Threads& threads, const Scan& scan, const std::vector<int32_t>* rows,
                             double size, double margin, const std::function<bool(const Place&)>& wanted) {
  const int64_t count = rows != nullptr ? std::ssize(*rows) : scan.size();
  std::vector<Parts> found(divide_up(count, grain));
  threads.parallel_for(count, grain, [&](Chunk chunk) {
    PartFinder find(found[chunk.index]);
    Parts::value_type* recent = nullptr;
    Box interior;
    for (int64_t i = chunk.begin; i < chunk.end; ++i) {
      const auto row = rows != nullptr ? (*rows)[i] : static_cast<int32_t>(i);
      const auto [x, y, z] = scan.point(row);
      if (!std::isfinite(x + y + z)) continue;
      if (recent != nullptr && interior.holds(x, y)) {
        recent->second.rows.push_back(row);
        ++recent->second.owned;
        continue;
      }
      recent = hand_out(row, x, y, size, margin, find);
      if (recent != nullptr) interior = interior_of(recent->first, size, margin);
    }
  });

  std::map<Place, std::vector<Part*>> parts_of_place;
  for (Parts& parts : found) {
    for (auto& [place, part] : parts) parts_of_place[place].push_back(&part);
  }
  std::vector<Tile> tiles;
  tiles.reserve(parts_of_place.size());
  for (const auto& [place, parts] : parts_of_place) {
    if (!wanted(place)) continue;
    Tile& tile = tiles.emplace_back(Tile{{place, size}});
    size_t total = 0;
    for (const Part* part : parts) {
      total += part->rows.size();
      tile.owned += part->owned;
    }
    tile.rows.resize(total);
    int32_t* next = tile.rows.data();
    for (Part* part : parts) part->destination = std::exchange(next, next + part->rows.size());
  }
  threads.parallel_for(std::ssize(found), 1, [&](Chunk chunk) {
    for (const auto& [place, part] : found[chunk.index]) {
      if (part.destination != nullptr) std::ranges::copy(part.rows, part.destination);
    }
  });
  return tiles;
}

}  // namespace kpconv
