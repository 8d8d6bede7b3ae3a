/// Where arguments may live, and what is refused.

#include "operators/devices.hpp"
#include "operators/oracle.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

struct Inputs {
  Floats points = random_floats(70, 3, 1, 1);
  Floats features = random_floats(70, 8, 1, 2);
  Floats kernel = random_floats(4, 3, 0.4F, 3);
  Floats weights = random_floats(32, 11, 1, 4);
  Ints neighbors = oracle::radius_search(points, points, 0.8, 9);
  Doubles convolved = oracle::convolve(points, points, neighbors, features, kernel, weights, 0.5, {});
};

/// A matrix in the middle of a larger one, whose other elements must stay as they are.
template <class T>
class Guarded {
 public:
  Guarded(int64_t rows, int64_t cols) : all_(RowMatrix<T>::Constant(rows + 2, cols + 5, guard)) {}
  explicit Guarded(const RowMatrix<T>& content) : Guarded(content.rows(), content.cols()) {
    middle() = content;
  }

  View<T> view() { return output(middle()); }

  RowMatrix<T> take() {
    RowMatrix<T> content = middle();
    middle().setConstant(guard);
    CHECK((all_.array() == guard).all());
    return content;
  }

 private:
  static constexpr T guard = 12345678;
  auto middle() { return all_.block(1, 1, all_.rows() - 2, all_.cols() - 5); }
  RowMatrix<T> all_;
};

/// The leading columns of a wider array on the device.
template <class T>
View<T> leading_columns(Array<T>& array, int64_t cols) {
  return {array.data(), array.rows(), cols, array.cols(), array.memory()};
}

void check_refused(std::initializer_list<std::string> parts, const std::function<void()>& call) {
  check_error(ErrorCode::invalid_argument, parts, call);
}

}  // namespace

TEST_CASE("arguments: strided inputs and outputs with guard zones") {
  const Inputs in;
  on_every_device([&](Context& context) {
    Guarded points(in.points);
    Guarded features(in.features);
    Guarded kernel(in.kernel);
    Guarded weights(in.weights);
    Guarded<int32_t> neighbors(70, 9);
    radius_search(context, points.view(), points.view(), 0.8, {}, neighbors.view());
    Guarded<float> wide(70, 11);
    convolve(context, points.view(), points.view(), neighbors.view(), features.view(), kernel.view(),
             weights.view(), 0.5, {}, wide.view());
    check_close(wide.take(), in.convolved);
    linear(context, features.view(), input(in.weights.topRows(8)), {}, wide.view());
    check_close(wide.take(), oracle::linear(in.features, in.weights.topRows(8), {}));
    Guarded<float> narrow(70, 8);
    max_pool(context, features.view(), neighbors.view(), Padding::zero, narrow.view());
    check_close(narrow.take(), oracle::max_pool(in.features, in.neighbors, Padding::zero));
    nearest_upsample(context, features.view(), neighbors.view(), narrow.view());
    check_equal(narrow.take(), in.features);
    Guarded<float> means(2, 8);
    global_average(context, features.view(), {30, 40}, means.view());
    check_close(means.take(), oracle::global_average(in.features, {30, 40}));
    check_equal(neighbors.take(), in.neighbors);
    check_equal(
        as_eigen(grid_subsample(context, points.view(), 0.5, {.features = features.view()}).features),
        as_eigen(grid_subsample(context, view(in.points), 0.5, {.features = view(in.features)}).features));
  });
}

TEST_CASE("arguments: arrays on the device give results on the device") {
  const Inputs in;
  on_every_backend([&](Context& context) {
    auto wide_points = context.allocate<float>(70, 4);
    const View<float> points = leading_columns(wide_points, 3);
    context.copy(view(in.points), points);
    const auto features = context.to_device(view(in.features));
    const auto weights = context.to_device(view(in.weights));
    const auto neighbors = radius_search(context, points, points, 0.8, 9);
    CHECK(neighbors.memory() == (context.device().id == "cpu" ? Memory::host : Memory::device));
    check_equal(as_eigen(context.to_host(neighbors.view())), in.neighbors);

    auto wide_out = context.allocate<float>(70, 13);
    const View<float> out = leading_columns(wide_out, 11);
    convolve(context, points, points, neighbors, features, view(in.kernel), weights, 0.5, {}, out);
    check_close(as_eigen(context.to_host(out)), in.convolved);

    const auto cells = grid_subsample(context, points, 0.5);
    CHECK(cells.points.memory() == neighbors.memory());
    check_equal(as_eigen(context.to_host(cells.points.view())),
                as_eigen(grid_subsample(context, view(in.points), 0.5).points));
  });
}

TEST_CASE("arguments: Eigen matrices of any layout") {
  const Inputs in;
  Context context("cpu");
  const Eigen::MatrixXf by_columns = in.points;
  const Eigen::Matrix3Xf point_in_each_column = in.points.transpose();
  CHECK(View<const float>(input(point_in_each_column.transpose())).data == point_in_each_column.data());
  check_equal(
      as_eigen(radius_search(context, input(by_columns), input(point_in_each_column.transpose()), 0.8, 9)),
      in.neighbors);
  const Eigen::VectorXf bias = Eigen::VectorXf::Constant(11, 2);
  check_close(as_eigen(linear(context, input(2 * in.features), input(in.weights.topRows(8)), input(bias))),
              oracle::linear(2 * in.features, in.weights.topRows(8), bias));
}

TEST_CASE("arguments: bad ones are refused by name and nothing is written") {
  const Inputs in;
  const auto points = view(in.points);
  const auto features = view(in.features);
  const auto neighbors = view(in.neighbors);
  const auto kernel = view(in.kernel);
  const auto weights = view(in.weights);
  on_every_backend([&](Context& c) {
    for (const double bad : {0.0, -1.0, double{NAN}, double{INFINITY}}) {
      check_refused({"cell"}, [&] { grid_subsample(c, points, bad); });
      check_refused({"radius"}, [&] { radius_search(c, points, points, bad, 4); });
      check_refused({"extent"},
                    [&] { convolve(c, points, points, neighbors, features, kernel, weights, bad); });
    }
    check_refused({"points", "[70, 8]", "[any, 3]"}, [&] { grid_subsample(c, features, 1); });
    check_refused({"features", "[4, 3]"}, [&] { grid_subsample(c, points, 1, {.features = kernel}); });
    check_refused({"labels"}, [&] { grid_subsample(c, points, 1, {.labels = neighbors}); });
    check_refused({"lengths", "69", "70"}, [&] { grid_subsample(c, points, 1, {{60, 9}}); });
    check_refused({"lengths", "-1"}, [&] { global_average(c, features, {-1, 70, 1}); });
    check_refused({"2 clouds", "1"}, [&] { radius_search(c, points, points, 1, 4, {{35, 35}, {}}); });
    check_refused({"neighbours", "0"}, [&] { radius_search(c, points, points, 1, 0); });
    check_refused({"null"}, [&] { radius_search(c, {nullptr, 5, 3}, points, 1, 4); });
    check_refused({"stride"}, [&] { radius_search(c, points, {points.data, 5, 3, 2}, 1, 4); });
    check_refused({"weights", "[32, any]"},
                  [&] { convolve(c, points, points, neighbors, features, kernel, features, 1); });
    check_refused({"table"}, [&] { convolve(c, kernel, points, neighbors, features, kernel, weights, 1); });
    check_refused({"bias"}, [&] { linear(c, features, input(in.weights.topRows(8)), kernel); });
    check_refused({"output"},
                  [&] { max_pool(c, features, neighbors, Padding::zero, Guarded<float>(70, 7).view()); });

    Ints wrong = in.neighbors;
    wrong(41, 8) = 71;
    Guarded out(in.features);
    check_refused({"row 41", "index 71"},
                  [&] { max_pool(c, features, view(wrong), Padding::zero, out.view()); });
    check_refused({"row 41", "index 71"}, [&] { nearest_upsample(c, features, view(wrong), out.view()); });
    check_equal(out.take(), in.features);
  });
  Context cpu("cpu");
  check_refused({"device", "CPU"},
                [&] { grid_subsample(cpu, View<const float>(points.data, 70, 3, Memory::device), 1); });
  check_error(ErrorCode::out_of_memory, {"too large"},
              [&] { radius_search(cpu, points, points, 1, int64_t{1} << 60); });
}

}  // namespace kpconv::test
