#include "label/terrain/local_height.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace kpconv {

std::vector<double> local_heights(int64_t count, double input_radius,
                                  const std::function<std::array<double, 3>(int64_t)>& point) {
  struct Lowest {
    double own = INFINITY;
    double around = INFINITY;
  };
  const double side = local_height_reach(input_radius) / 2;
  std::map<std::pair<double, double>, Lowest> squares;
  std::vector<const Lowest*> square_of(count);
  auto last = squares.end();
  for (int64_t row = 0; row < count; ++row) {
    const auto [x, y, z] = point(row);
    if (!std::isfinite(x + y + z)) continue;
    const std::pair place(std::floor(x / side), std::floor(y / side));
    if (last == squares.end() || last->first != place) last = squares.try_emplace(place).first;
    last->second.own = std::min(last->second.own, z);
    square_of[row] = &last->second;
  }
  for (auto& [place, lowest] : squares) {
    for (const double dx : {-1, 0, 1}) {
      for (const double dy : {-1, 0, 1}) {
        const auto other = squares.find({place.first + dx, place.second + dy});
        if (other != squares.end()) lowest.around = std::min(lowest.around, other->second.own);
      }
    }
  }
  std::vector<double> heights(count);
  for (int64_t row = 0; row < count; ++row) {
    if (square_of[row] != nullptr) heights[row] = point(row)[2] - square_of[row]->around;
  }
  return heights;
}

}  // namespace kpconv
