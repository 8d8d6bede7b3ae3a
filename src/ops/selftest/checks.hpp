#pragma once

/// What the checks of `selftest` are made of.

#include <algorithm>
#include <random>
#include <vector>

#include <kpconv/operators.hpp>

#include "core/numbers.hpp"

namespace kpconv::checks {

/// Each of a check's results, flattened.
using Values = std::vector<std::vector<double>>;

template <class... T>
Values values_of(const Array<T>&... arrays) {
  return {std::vector<double>(arrays.begin(), arrays.end())...};
}

template <class T = float>
Array<T> matrix(int64_t cols, std::initializer_list<std::type_identity_t<T>> entries) {
  Array<T> array(std::ssize(entries) / cols, cols);
  std::ranges::copy(entries, array.begin());
  return array;
}

Array<float> on_x_axis(std::initializer_list<float> positions);

/// Room for a result of this shape.
inline Array<float> like(View<const float> shape) { return {shape.rows, shape.cols}; }

template <class T>
View<const T> corner(const Array<T>& array, int64_t rows, int64_t cols) {
  return {array.data(), rows, cols, array.cols()};
}

/// Two random clouds with all that the operators need.
struct Sample {
  static constexpr double radius = 0.25;
  static constexpr double extent = 0.12;
  static constexpr int64_t size = 1500;

  explicit Sample(Context& cpu);
  Array<float> random(int64_t rows, int64_t cols, float reach);

  std::mt19937 generator{1};
  Lengths lengths{1100, size - 1100};
  Array<float> points = random(size, 3, 0.7F);
  Array<float> features = random(size, 20, 1);
  Array<float> kernel_points = random(15, 3, 0.15F);
  Array<float> weights = random(15 * features.cols(), 40, 1);
  Array<float> linear_weights = random(features.cols(), 40, 1);
  Array<float> bias = random(1, 40, 1);
  Array<float> wide_weights = random(weights.rows(), 192, 1);
  Array<float> gradient = random(size, 40, 1);
  Array<int32_t> table;
};

enum class Tolerance { exact, sums, products };

struct Check {
  const char* name;
  Tolerance tolerance;
  Values (*on_small_input)(Context&);
  Values known;
  Values (*on_sample)(Context&, const Sample&);
};

std::vector<Check> core_checks();
std::vector<Check> search_checks();
std::vector<Check> convolution_checks();
std::vector<Check> layer_checks();
std::vector<Check> training_checks();

}  // namespace kpconv::checks
