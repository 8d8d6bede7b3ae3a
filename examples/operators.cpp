// One strided KPConv layer from the operators: subsample, search, convolve.
//
//     operators [DEVICE]

#include <algorithm>
#include <iostream>
#include <vector>

#include <kpconv/kpconv.hpp>

int main(int argc, char** argv) try {
  kpconv::Context context(argc > 1 ? argv[1] : "auto");

  // A flat patch of 8 x 8 points, a metre apart, each with the feature 1.
  std::vector<float> coordinates;
  for (int x = 0; x < 8; ++x) {
    for (int y = 0; y < 8; ++y) coordinates.insert(coordinates.end(), {float(x), float(y), 0});
  }
  const kpconv::View<const float> points(coordinates.data(), 64, 3);
  kpconv::Array<float> features(points.rows, 1);
  std::fill(features.begin(), features.end(), 1.0f);

  // Each coarse point lies amid four of them.
  const auto coarse = kpconv::grid_subsample(context, points, /*cell=*/2.0);
  const auto table =
      kpconv::radius_search(context, coarse.points, points, /*radius=*/1.0, /*max_neighbors=*/8);

  // Two kernel points, on two of the four neighbours. The weights are [K * Cin, Cout].
  const float kernel_points[] = {-0.5f, -0.5f, 0, 0.5f, 0.5f, 0};
  const float weights[] = {2, 3};
  const auto result = kpconv::convolve(context, coarse.points, points, table, features, {kernel_points, 2, 3},
                                       {weights, 2, 1}, /*extent=*/1.0);

  std::cout << result.rows() << " points on " << context.device().id << "; the first has " << result(0)
            << '\n';
} catch (const kpconv::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
