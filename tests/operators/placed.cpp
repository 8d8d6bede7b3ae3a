#include "operators/placed.hpp"

#include "operators/devices.hpp"

namespace kpconv::test {
namespace {

Floats start_for(const Doubles& expected, bool add) {
  if (!add) return Floats::Constant(expected.rows(), expected.cols(), NAN);
  const double reach = expected.size() == 0 ? 0 : expected.cwiseAbs().maxCoeff();
  return random_floats(expected.rows(), expected.cols(), reach > 0 ? static_cast<float>(reach) : 1, 77);
}

}  // namespace

Result::Result(Context& context, const Doubles& expected, Layout layout)
    : add_(layout.add),
      before_(start_for(expected, add_)),
      expected_(expected),
      placed_(context, before_, layout.gap) {
  if (add_) expected_ += before_.cast<double>();
}

Floats Result::check() {
  Floats found = placed_.read();
  check_close(found, expected_);
  return found;
}

void check_same_on_any_threads(const std::function<std::vector<Floats>(Context&)>& run) {
  std::vector<Floats> first;
  on_several_thread_counts([&](Context& context) {
    const std::vector<Floats> results = run(context);
    if (first.empty()) first = results;
    for (size_t i = 0; i < results.size(); ++i) check_equal(results[i], first[i]);
  });
}

}  // namespace kpconv::test
