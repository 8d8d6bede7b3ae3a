// Builds a cloud in memory and writes it: a village as an aircraft would scan it, with its true classes.
//
//     make_village OUTPUT

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <vector>

#include <kpconv/kpconv.hpp>

namespace {

constexpr double plot_side = 30;
constexpr int plots_per_side = 4;
constexpr int pulses_per_plot = 12 * 30 * 30;

enum Code { ground = 2, vegetation = 5, building = 6 };

struct Tree {
  double x, y, radius, height;
};

double terrain(double x, double y) { return 100 + 0.03 * x + 1.5 * std::sin(x / 35) * std::cos(y / 27); }

class Village {
 public:
  /// A house with a gabled roof in the middle, a tree in each corner, and some shrubs.
  void scan_plot(double centre_x, double centre_y) {
    const double turn = uniform(0, 3.14), half_length = uniform(5, 7), half_width = uniform(3.5, 4.5);
    const double ridge = terrain(centre_x, centre_y) + uniform(6, 9);
    std::vector<Tree> trees;
    for (const double x : {-10.5, 10.5}) {
      for (const double y : {-10.5, 10.5}) trees.push_back({x, y, uniform(2, 4.5), uniform(8, 16)});
    }
    for (int shrub = 0; shrub < 6; ++shrub) {
      trees.push_back({uniform(-13, 13), uniform(-13, 13), uniform(0.8, 2), uniform(0.6, 5)});
    }
    for (int pulse = 0; pulse < pulses_per_plot; ++pulse) {
      const double dx = uniform(-0.5, 0.5) * plot_side, dy = uniform(-0.5, 0.5) * plot_side;
      const double x = centre_x + dx, y = centre_y + dy;
      const double along = std::abs(dx * std::cos(turn) + dy * std::sin(turn));
      const double across = std::abs(dy * std::cos(turn) - dx * std::sin(turn));
      if (along < half_length && across < half_width) {
        add(x, y, ridge - 0.6 * across, building);
        continue;
      }
      bool reaches_ground = true;
      for (const Tree& tree : trees) {
        const double outward = std::hypot(dx - tree.x, dy - tree.y) / tree.radius;
        if (outward >= 1) continue;
        const double crown = 0.35 * std::sqrt(1 - outward * outward);
        add(x, y, terrain(x, y) + tree.height * (0.65 + crown * (1 - 2 * uniform(0, 1) * uniform(0, 1))),
            vegetation);
        reaches_ground = uniform(0, 1) < 0.4;
      }
      if (reaches_ground) add(x, y, terrain(x, y), ground);
    }
  }

  kpconv::Cloud cloud() const {
    kpconv::Cloud result({coordinates_.data(), static_cast<std::int64_t>(codes_.size()), 3});
    result.set_classification(codes_);
    return result;
  }

 private:
  double uniform(double low, double high) { return std::uniform_real_distribution(low, high)(random_); }

  void add(double x, double y, double z, Code code) {
    coordinates_.insert(coordinates_.end(), {x, y, z + uniform(-0.03, 0.03)});
    codes_.push_back(code);
  }

  std::mt19937 random_{1};
  std::vector<double> coordinates_;
  std::vector<std::int32_t> codes_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: make_village OUTPUT\n";
    return 2;
  }
  Village village;
  for (int row = 0; row < plots_per_side; ++row) {
    for (int column = 0; column < plots_per_side; ++column) {
      village.scan_plot((column + 0.5) * plot_side, (row + 0.5) * plot_side);
    }
  }
  kpconv::Context context("cpu");
  village.cloud().write(context, argv[1]);
} catch (const kpconv::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
