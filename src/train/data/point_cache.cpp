#include "train/data/point_cache.hpp"

#include <bit>
#include <cmath>

#include "core/views.hpp"

namespace kpconv {

void PointCache::add(int file, const Scan& scan, std::span<const int32_t> codes,
                     std::span<const int32_t> rows) {
  std::map<Place, std::vector<int32_t>> columns;
  for (const int32_t row : rows) {
    const Position point = scan.point(row);
    columns[{file, std::floor(point[0] / side_), std::floor(point[1] / side_)}].push_back(row);
  }
  std::vector<float> records;
  for (const auto& [place, members] : columns) {
    Block block{
        .place = place, .origin = scan.point(members[members.size() / 2]), .size = std::ssize(members)};
    records.resize(members.size() * width_);
    float* record = records.data();
    for (const int32_t row : members) {
      const Position point = scan.point(row);
      for (int axis = 0; axis < 3; ++axis)
        record[axis] = static_cast<float>(point[axis] - block.origin[axis]);
      record[code_column] = std::bit_cast<float>(codes[row]);
      scan.write_features(row, record + first_feature);
      ++block.codes[codes[row]];
      record += width_;
    }
    block.offset = file_.size();
    file_.write(block.offset, std::as_bytes(std::span(records)));
    by_place_.emplace(place, std::ssize(blocks_));
    blocks_.push_back(std::move(block));
  }
}

std::vector<int64_t> PointCache::blocks_near(int file, const Position& center, double reach) const {
  const auto block_of = [&](int axis, double shift) { return std::floor((center[axis] + shift) / side_); };
  std::vector<int64_t> found;
  const auto end = by_place_.upper_bound({file, block_of(0, reach), block_of(1, reach)});
  for (auto entry = by_place_.lower_bound({file, block_of(0, -reach), block_of(1, -reach)}); entry != end;
       ++entry) {
    const auto gap = [&](int axis, double place) {
      return std::max(0.0, std::abs((place + 0.5) * side_ - center[axis]) - side_ / 2);
    };
    const double dx = gap(0, entry->first.x);
    const double dy = gap(1, entry->first.y);
    if (dx * dx + dy * dy <= reach * reach) found.push_back(entry->second);
  }
  return found;
}

View<const float> PointCache::read(const Block& block, std::vector<float>& room) const {
  room.resize(block.size * width_);
  file_.read(block.offset, std::as_writable_bytes(std::span(room)));
  return view_of(room, width_);
}

}  // namespace kpconv
