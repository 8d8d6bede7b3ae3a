#include <array>
#include <cmath>

#include <kpconv/operators.hpp>
#include <kpconv/training.hpp>

namespace kpconv {
namespace {

/// Ten sizes to each power of ten, from 0.0001.
double round_size(int index) {
  constexpr std::array hundredths{100, 125, 160, 200, 250, 320, 400, 500, 640, 800};
  return hundredths[index % 10] * std::pow(10.0, std::floor(index / 10.0)) / 1e6;
}

}  // namespace

double suggest_cell(Context& context, View<const double> points) {
  const auto kept = [&](int index) {
    return grid_subsample(context, points, round_size(index)).points.rows();
  };
  const int64_t distinct = kept(0);
  if (distinct < 2) return 1;
  int too_fine = 0;
  int enough = 70;
  while (enough - too_fine > 1) {
    const int middle = (too_fine + enough) / 2;
    (2 * kept(middle) > distinct ? too_fine : enough) = middle;
  }
  return round_size(enough);
}

}  // namespace kpconv
