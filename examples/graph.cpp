// A small backbone built from the program's own tensors, and the features of its two levels.
//
//     graph [DEVICE]

#include <iostream>
#include <vector>

#include <kpconv/context.hpp>
#include <kpconv/error.hpp>
#include <kpconv/graph.hpp>

int main(int argc, char** argv) try {
  kpconv::Context context(argc > 1 ? argv[1] : "auto");

  // Two kernel points, one input feature and two channels. The weights are [K * Cin, Cout].
  const float kernel_points[] = {0, 0, 0, 1, 0, 0};
  const float weights[] = {1, 0, 0, -1};
  kpconv::GraphConvolution convolution;
  convolution.neighborhood.radius = 1.5;
  convolution.extent = 1;

  kpconv::GraphOptions options;
  options.cells = {1, 2};
  options.neighbor_limits = {9, 9};
  kpconv::Graph graph(options);
  const auto sums = graph.convolve(kpconv::Graph::input, {kernel_points, 2, 3}, {weights, 2, 2}, convolution);
  const auto fine = graph.leaky_relu(sums, 0.1, "fine");
  const auto coarse = graph.cell_pool(fine, "coarse");
  const kpconv::Model model = graph.model({fine, coarse});

  // A flat patch of 8 x 8 points, a metre apart, each with the feature 1.
  std::vector<float> coordinates;
  for (int x = 0; x < 8; ++x) {
    for (int y = 0; y < 8; ++y) coordinates.insert(coordinates.end(), {float(x), float(y), 0});
  }
  const std::vector<float> ones(64, 1);
  for (const auto& output : model.compute(context, {coordinates.data(), 64, 3}, {ones.data(), 64, 1})) {
    std::cout << output.name << ": " << output.points.rows() << " points; the first has "
              << output.features(0, 0) << " and " << output.features(0, 1) << '\n';
  }
} catch (const kpconv::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
