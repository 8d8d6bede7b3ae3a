#include "label/airborne/wires.hpp"

#include "label/airborne/point_tree.hpp"

namespace kpconv::airborne {
namespace {

constexpr size_t neighbors = 16;

// In metres.
constexpr double longest_gap = 15;
constexpr double max_off_line = 0.25;

/// The first offset is the point's own.
bool is_in_line(const std::array<Position, neighbors>& offsets) {
  for (size_t far = 2; far < neighbors; ++far) {
    const double reach = length(offsets[far]);
    if (reach == 0 || reach > longest_gap) continue;
    // No wire is as steep as a mast.
    if (reach > 1 && std::abs(offsets[far][2]) > 0.6 * reach) continue;
    for (size_t near = 1; near < far; ++near) {
      if (length(cross(offsets[near], offsets[far])) < max_off_line * reach) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<int32_t> find_stray_wires(View<const float> points, View<const int32_t> classes, int32_t wire) {
  const auto position = [&](int32_t row) { return Position{points(row, 0), points(row, 1), points(row, 2)}; };
  std::vector<int32_t> rows;
  std::vector<Position> wires;
  for (int32_t row = 0; row < points.rows; ++row) {
    if (classes(row) != wire) continue;
    rows.push_back(row);
    wires.push_back(position(row));
  }
  if (rows.empty()) return rows;
  // Ties must not go by the order of the points.
  std::ranges::sort(wires);
  wires.erase(std::unique(wires.begin(), wires.end()), wires.end());
  const PointTree<3> tree(wires);
  std::erase_if(rows, [&](int32_t row) { return is_in_line(tree.offsets<neighbors>(position(row))); });
  return rows;
}

}  // namespace kpconv::airborne
