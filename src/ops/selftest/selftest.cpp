#include "ops/selftest/selftest.hpp"

#include <cmath>

#include "core/context_state.hpp"
#include "core/fail.hpp"
#include "ops/selftest/checks.hpp"

namespace kpconv {
namespace checks {

Array<float> on_x_axis(std::initializer_list<float> positions) {
  Array<float> points(std::ssize(positions), 3);
  std::ranges::fill(points, 0.0F);
  for (int64_t i = 0; i < points.rows(); ++i) points(i) = positions.begin()[i];
  return points;
}

Sample::Sample(Context& cpu) : table(radius_search(cpu, points, points, radius, 24, {lengths, lengths})) {}

Array<float> Sample::random(int64_t rows, int64_t cols, float reach) {
  Array<float> array(rows, cols);
  std::ranges::generate(array,
                        [&] { return std::uniform_real_distribution<float>(-reach, reach)(generator); });
  return array;
}

namespace {

/// As a share of a result's largest expected magnitude.
double share_for(Tolerance tolerance, Precision precision) {
  if (tolerance == Tolerance::exact) return 0;
  return tolerance == Tolerance::products && precision != Precision::standard ? 2e-3 : 1e-4;
}

void compare(const Values& found, const Values& expected, double share, const char* source) {
  for (size_t result = 0; result < found.size(); ++result) {
    const std::vector<double>& own = found[result];
    const std::vector<double>& right = expected.at(result);
    if (own.size() != right.size()) {
      fail(ErrorCode::device_failure, "result {} has {} values, but {} has {}", result, own.size(), source,
           right.size());
    }
    double largest = 0;
    for (const double value : right) largest = std::max(largest, std::abs(value));
    for (size_t i = 0; i < own.size(); ++i) {
      if (!(std::abs(own[i] - right[i]) <= share * largest)) {
        fail(ErrorCode::device_failure, "value {} of result {} is {}, but {} has {}", i, result, own[i],
             source, right[i]);
      }
    }
  }
}

std::vector<SelfTestResult> run(Context& context, std::initializer_list<std::vector<Check>> lists) {
  Context cpu(ContextOptions{.device = "cpu", .threads = 1});
  const Sample sample(cpu);
  std::vector<SelfTestResult> results;
  for (const std::vector<Check>& list : lists) {
    for (const Check& check : list) {
      const double share = share_for(check.tolerance, state_of(context).options.precision);
      try {
        compare(check.on_small_input(context), check.known, share, "the known result");
        compare(check.on_sample(context, sample), check.on_sample(cpu, sample), share, "one CPU thread");
        results.push_back({check.name, true, "equals known values, and one CPU thread on a random batch"});
      } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled) throw;
        results.push_back({check.name, false, error.what()});
      }
    }
  }
  return results;
}

}  // namespace
}  // namespace checks

std::vector<SelfTestResult> core_selftest(Context& context) {
  return checks::run(context, {checks::core_checks()});
}

std::vector<SelfTestResult> selftest(Context& context) {
  return checks::run(context, {checks::core_checks(), checks::search_checks(), checks::convolution_checks(),
                               checks::layer_checks(), checks::training_checks()});
}

}  // namespace kpconv
