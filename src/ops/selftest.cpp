#include <kpconv/context.hpp>
#include <kpconv/operators.hpp>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/context_state.hpp"
#include "core/views.hpp"

namespace kpconv {
namespace {

using Values = std::vector<double>;

template <class... T>
Values values_of(const Array<T>&... arrays) {
  Values values;
  (values.insert(values.end(), arrays.begin(), arrays.end()), ...);
  return values;
}

Array<float> on_x_axis(std::initializer_list<float> positions) {
  Array<float> points(std::ssize(positions), 3);
  std::ranges::fill(points, 0.0F);
  for (int64_t i = 0; i < points.rows(); ++i) points(i) = positions.begin()[i];
  return points;
}

template <class T>
Array<T> matrix(int64_t cols, std::initializer_list<T> entries) {
  Array<T> array(std::ssize(entries) / cols, cols);
  std::ranges::copy(entries, array.begin());
  return array;
}

/// Two random clouds with all that the operators need.
struct Sample {
  static constexpr double radius = 0.25;
  static constexpr int64_t size = 1500;

  explicit Sample(Context& cpu) : table(radius_search(cpu, points, points, radius, 24, {lengths, lengths})) {}

  Array<float> random(int64_t rows, int64_t cols, float reach) {
    Array<float> array(rows, cols);
    std::ranges::generate(array,
                          [&] { return std::uniform_real_distribution<float>(-reach, reach)(generator); });
    return array;
  }

  std::mt19937 generator{1};
  Lengths lengths{1100, size - 1100};
  Array<float> points = random(size, 3, 0.7F);
  Array<float> features = random(size, 20, 1);
  Array<float> kernel_points = random(15, 3, 0.15F);
  Array<float> weights = random(15 * features.cols(), 40, 1);
  Array<float> linear_weights = random(features.cols(), 40, 1);
  Array<float> bias = random(1, 40, 1);
  Array<float> wide_weights = random(weights.rows(), 192, 1);
  Array<int32_t> table;
};

struct Check {
  const char* name;
  double tolerance;  ///< A share of the largest expected magnitude.
  Values (*on_small_input)(Context&);
  Values known;
  Values (*on_sample)(Context&, const Sample&);
};

Values convolve_small(Context& context, const ConvolveOptions& options) {
  return values_of(convolve(context, on_x_axis({0}), on_x_axis({0, 0.5F, 0.75F}),
                            matrix<int32_t>(4, {0, 1, 2, -1}), matrix<float>(1, {2, -1, 4}), on_x_axis({0}),
                            matrix<float>(1, {1}), 1, options));
}

Values convolve_sample(Context& context, const Sample& s, ConvolveOptions options) {
  options.bias = s.bias;
  return values_of(
      convolve(context, s.points, s.points, s.table, s.features, s.kernel_points, s.weights, 0.12, options));
}

/// Each width has kernels of its own on a GPU, and their first use compares those for tensor cores with their
/// twins.
Values layers_of_each_width(Context& context, const Sample& s) {
  const int64_t rows = 70;
  const View<const float> queries(s.points.data(), rows, 3);
  const View<const int32_t> table(s.table.data(), rows, s.table.cols());
  const View<const float> features(s.features.data(), rows, s.features.cols());
  Values values;
  for (const int64_t outputs : {12, 24, 48, 96, 192}) {
    const auto weights = [&](int64_t depth) {
      return View<const float>(s.wide_weights.data(), depth, outputs);
    };
    const Values layers = values_of(convolve(context, queries, s.points, table, s.features, s.kernel_points,
                                             weights(s.weights.rows()), 0.12),
                                    linear(context, features, weights(features.cols)));
    values.insert(values.end(), layers.begin(), layers.end());
  }
  return values;
}

std::vector<Check> checks(Precision precision) {
  const double products = precision == Precision::fast ? 2e-3 : 1e-4;
  static const ConvolveOptions other_options{Influence::constant, Aggregation::closest, true};
  return {
      {"grid_subsample",
       0,
       [](Context& c) {
         const auto labels = matrix<int32_t>(1, {7, 1, 4});
         const auto cells = grid_subsample(c, on_x_axis({0.25F, -0.25F, 0.75F}), 1, {.labels = labels});
         return values_of(cells.points, cells.labels, cells.inverse);
       },
       {-0.25, 0, 0, 0.5, 0, 0, 1, 4, 1, 0, 1},
       [](Context& c, const Sample& s) {
         const auto cells = grid_subsample(c, s.points, 0.2, {s.lengths, s.features});
         return values_of(cells.points, cells.features, cells.inverse);
       }},
      {"radius_search",
       0,
       [](Context& c) {
         return values_of(
             radius_search(c, on_x_axis({0, 9}), on_x_axis({0.9F, 0.8F, 0.7F, 0.1F, 0.2F}), 1, 2));
       },
       {3, 4, -1, -1},
       [](Context& c, const Sample& s) {
         return values_of(radius_search(c, s.points, s.points, Sample::radius, 24, {s.lengths, s.lengths}));
       }},
      {"convolve",
       products,
       [](Context& c) { return convolve_small(c, {}); },
       {2.5},
       [](Context& c, const Sample& s) { return convolve_sample(c, s, {}); }},
      {"convolve, with other options",
       products,
       [](Context& c) { return convolve_small(c, other_options); },
       {2.5},
       [](Context& c, const Sample& s) {
         return convolve_sample(c, s, {Influence::gaussian, Aggregation::sum, true});
       }},
      {"max_pool",
       0,
       [](Context& c) {
         return values_of(max_pool(c, matrix<float>(1, {-3, -1}), matrix<int32_t>(2, {0, 1, 0, -1})));
       },
       {-1, 0},
       [](Context& c, const Sample& s) { return values_of(max_pool(c, s.features, s.table)); }},
      {"nearest_upsample",
       0,
       [](Context& c) {
         return values_of(nearest_upsample(c, matrix<float>(1, {5, 7}), matrix<int32_t>(1, {1, -1, 0})));
       },
       {7, 0, 5},
       [](Context& c, const Sample& s) { return values_of(nearest_upsample(c, s.features, s.table)); }},
      {"linear",
       products,
       [](Context& c) {
         return values_of(
             linear(c, matrix<float>(2, {1, 2}), matrix<float>(2, {1, 2, 3, 4}), matrix<float>(2, {10, 20})));
       },
       {17, 30},
       [](Context& c, const Sample& s) {
         return values_of(linear(c, s.features, s.linear_weights, s.bias));
       }},
      {"layers of each width",
       products,
       [](Context& c) { return convolve_small(c, {}); },
       {2.5},
       layers_of_each_width},
      {"global_average",
       1e-4,
       [](Context& c) {
         return values_of(global_average(c, matrix<float>(1, {1, 2, 6}), {2, 0, 1}));
       },
       {1.5, 0, 6},
       [](Context& c, const Sample& s) { return values_of(global_average(c, s.features, s.lengths)); }},
  };
}

void compare(const Values& found, const Values& expected, double tolerance, const char* source) {
  if (found.size() != expected.size()) {
    fail(ErrorCode::device_failure, "it gave {} values, but {} has {}", found.size(), source,
         expected.size());
  }
  double largest = 0;
  for (const double value : expected) largest = std::max(largest, std::abs(value));
  for (size_t i = 0; i < found.size(); ++i) {
    if (!(std::abs(found[i] - expected[i]) <= tolerance * largest)) {
      fail(ErrorCode::device_failure, "value {} is {}, but {} has {}", i, found[i], source, expected[i]);
    }
  }
}

}  // namespace

std::vector<SelfTestResult> selftest(Context& context) {
  Context cpu(ContextOptions{.device = "cpu", .threads = 1});
  const Sample sample(cpu);
  std::vector<SelfTestResult> results;
  for (const Check& check : checks(context.state().options.precision)) {
    try {
      compare(check.on_small_input(context), check.known, check.tolerance, "the known result");
      compare(check.on_sample(context, sample), check.on_sample(cpu, sample), check.tolerance,
              "one CPU thread");
      results.push_back({check.name, true, "equals known values, and one CPU thread on a random batch"});
    } catch (const Error& error) {
      results.push_back({check.name, false, error.what()});
    }
  }
  return results;
}

}  // namespace kpconv
