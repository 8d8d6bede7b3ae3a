#include "survey/layout.hpp"

#include <algorithm>

namespace kpconv::survey {
namespace {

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

Layout lay_out(const std::vector<Box>& boxes, Joining joining,
               const std::function<bool(int, int)>& are_rivals) {
  Layout layout{.groups = std::vector<int>(boxes.size())};
  std::vector<std::vector<int>> groups;
  std::vector<int> alone;
  for (int file = 0; file < std::ssize(boxes); ++file) {
    if (joining == Joining::none || boxes[file].empty()) {
      alone.push_back(file);
      continue;
    }
    const auto group = std::ranges::find_if(groups, [&](const std::vector<int>& members) {
      const auto under = std::ranges::find_if(
          members, [&](int member) { return joining == Joining::adjacent && are_rivals(file, member); });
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
