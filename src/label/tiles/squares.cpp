#include "label/tiles/squares.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace kpconv {
namespace {

/// A chunk's positions stay in the second cache.
constexpr int64_t grain = 16384;

/// What one chunk of points gives to one square.
struct Part {
  Place place{};
  std::vector<int32_t> rows;
  int64_t owned = 0;
  int32_t* destination = nullptr;
};

/// Far enough out, adding 1 changes nothing.
double index_after(double index) { return std::max(index + 1, std::nextafter(index, HUGE_VAL)); }

/// Halves a chunk's range of squares, again and again. No branch depends on a point, so points in no order
/// take no longer than others.
class Halving {
 public:
  Halving(const Scan& scan, std::vector<int32_t> rows, double size, double margin)
      : rows_(std::move(rows)), positions_(rows_.size()), margin_(margin / size) {
    for (size_t i = 0; i < rows_.size(); ++i) {
      const auto [x, y, z] = scan.point(rows_[i]);
      positions_[i] = {std::isfinite(x + y + z) ? x / size : NAN, y / size};
    }
  }

  std::vector<Part> parts_in(const Box& places) {
    std::vector<int32_t> all(rows_.size());
    std::iota(all.begin(), all.end(), 0);
    visit(places, all);
    return std::move(parts_);
  }

 private:
  void visit(Box places, const std::vector<int32_t>& candidates) {
    const std::vector<int32_t> near = within(places, margin_, candidates);
    if (near.empty()) return;
    if (places.low != places.high) places = narrowed(places, near);
    if (places.low == places.high) return add_part(places, near);
    const int axis = places.high[0] - places.low[0] >= places.high[1] - places.low[1] ? 0 : 1;
    Box lower = places;
    Box upper = places;
    lower.high[axis] =
        std::floor(std::min(places.centre(axis), std::nextafter(places.high[axis], -HUGE_VAL)));
    upper.low[axis] = index_after(lower.high[axis]);
    visit(lower, near);
    visit(upper, near);
  }

  std::vector<int32_t> within(const Box& places, double margin,
                              const std::vector<int32_t>& candidates) const {
    const auto [left, bottom] = places.low;
    const double right = index_after(places.high[0]);
    const double top = index_after(places.high[1]);
    std::vector<int32_t> chosen(candidates.size());
    size_t count = 0;
    for (const int32_t i : candidates) {
      const auto [x, y] = positions_[i];
      chosen[count] = i;
      count += size_t{x + margin >= left} & size_t{x - margin < right} & size_t{y + margin >= bottom} &
               size_t{y - margin < top};
    }
    chosen.resize(count);
    return chosen;
  }

  Box narrowed(Box places, const std::vector<int32_t>& near) const {
    Box box;
    for (const int32_t i : near) box.include(positions_[i][0], positions_[i][1]);
    for (int axis = 0; axis < 2; ++axis) {
      places.low[axis] = std::max(places.low[axis], std::floor(box.low[axis] - margin_));
      places.high[axis] = std::min(places.high[axis], std::floor(box.high[axis] + margin_));
    }
    return places;
  }

  void add_part(const Box& place, const std::vector<int32_t>& near) {
    Part& part = parts_.emplace_back(Part{place.low, near, std::ssize(within(place, 0, near))});
    for (int32_t& row : part.rows) row = rows_[row];
  }

  std::vector<int32_t> rows_;
  std::vector<Place> positions_;  ///< In squares, as is the margin. NaN for a point that is not finite.
  double margin_;
  std::vector<Part> parts_;
};

}  // namespace

std::vector<Tile> distribute(const Threads& threads, const Scan& scan, const std::vector<int32_t>* rows,
                             double size, double margin, const Box& places) {
  const int64_t count = rows != nullptr ? std::ssize(*rows) : scan.size();
  std::vector<std::vector<Part>> found(divide_up(count, grain));
  threads.parallel_for(count, grain, [&](Chunk chunk) {
    std::vector<int32_t> own(chunk.end - chunk.begin);
    for (int64_t i = chunk.begin; i < chunk.end; ++i)
      own[i - chunk.begin] = rows != nullptr ? (*rows)[i] : static_cast<int32_t>(i);
    found[chunk.index] = Halving(scan, std::move(own), size, margin).parts_in(places);
  });

  std::map<Place, std::vector<Part*>> parts_of_place;
  for (std::vector<Part>& parts : found) {
    for (Part& part : parts) parts_of_place[part.place].push_back(&part);
  }
  std::vector<Tile> tiles;
  tiles.reserve(parts_of_place.size());
  for (const auto& [place, parts] : parts_of_place) {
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
    for (const Part& part : found[chunk.index]) std::ranges::copy(part.rows, part.destination);
  });
  return tiles;
}

}  // namespace kpconv
