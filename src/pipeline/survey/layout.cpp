#include "pipeline/survey/layout.hpp"

#include <algorithm>
#include <limits>

#include "core/random.hpp"

namespace kpconv::survey {
namespace {

constexpr size_t footprint_size = 512;
constexpr double cells_in_a_footprint_square = 4;

/// Tiles with a buffer overlap too, but not as far as their centres.
bool may_lie_on_each_other(const Box& a, const Box& b) {
  return a.holds(b.centre(0), b.centre(1)) || b.holds(a.centre(0), a.centre(1));
}

/// Halves the files across their longer side, again and again.
void sort_compactly(std::span<int> files, const std::vector<Box>& boxes) {
  if (files.size() < 2) return;
  Box centres;
  for (const int file : files) centres.include(boxes[file].centre(0), boxes[file].centre(1));
  const int axis = centres.high[0] - centres.low[0] >= centres.high[1] - centres.low[1] ? 0 : 1;
  std::ranges::stable_sort(files, {}, [&](int file) { return boxes[file].centre(axis); });
  sort_compactly(files.first(files.size() / 2), boxes);
  sort_compactly(files.subspan(files.size() / 2), boxes);
}

}  // namespace

void Footprint::add(View<const double> points, double cell) {
  for (int64_t row = 0; row < points.rows; ++row) {
    const auto hash = static_cast<uint32_t>(
        hash_of(place_of(points(row, 0), points(row, 1), cells_in_a_footprint_square * cell)));
    if (hashes.size() == footprint_size && hash >= hashes.back()) continue;
    const auto place = std::ranges::lower_bound(hashes, hash);
    if (place == hashes.end() || *place != hash) hashes.insert(place, hash);
    if (hashes.size() > footprint_size) hashes.pop_back();
  }
}

bool Footprint::overlaps(const Footprint& other) const {
  uint32_t limit = std::numeric_limits<uint32_t>::max();
  for (const Footprint* sample : {this, &other}) {
    if (sample->hashes.size() == footprint_size) limit = std::min(limit, sample->hashes.back());
  }
  const std::span own(hashes.begin(), std::ranges::upper_bound(hashes, limit));
  const std::span theirs(other.hashes.begin(), std::ranges::upper_bound(other.hashes, limit));
  std::vector<uint32_t> common;
  std::ranges::set_intersection(own, theirs, std::back_inserter(common));
  return 10 * common.size() >= std::min(own.size(), theirs.size());
}

Layout lay_out(const std::vector<Box>& boxes, Joining joining,
               const std::function<Footprint(int)>& footprint_of) {
  std::map<int, Footprint> footprints;
  const auto footprint = [&](int file) -> const Footprint& {
    if (!footprints.contains(file)) footprints.emplace(file, footprint_of(file));
    return footprints.at(file);
  };
  Layout layout{.groups = std::vector<int>(boxes.size())};
  std::vector<std::vector<int>> groups;
  std::vector<int> alone;
  for (int file = 0; file < std::ssize(boxes); ++file) {
    if (joining == Joining::none || boxes[file].empty()) {
      alone.push_back(file);
      continue;
    }
    const auto group = std::ranges::find_if(groups, [&](const std::vector<int>& members) {
      const auto under = std::ranges::find_if(members, [&](int member) {
        return joining == Joining::adjacent && may_lie_on_each_other(boxes[file], boxes[member]) &&
               footprint(file).overlaps(footprint(member));
      });
      if (under != members.end() && &members == groups.data()) layout.stacked.emplace_back(file, *under);
      return under == members.end();
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(file);
  }
  for (const int file : alone) groups.push_back({file});
  for (int group = 0; group < std::ssize(groups); ++group) {
    sort_compactly(groups[group], boxes);
    for (const int file : groups[group]) {
      layout.groups[file] = group;
      layout.order.push_back(file);
    }
  }
  return layout;
}

}  // namespace kpconv::survey
