#pragma once

/// Features of any type for the tests, converted by Eigen and not by the library.

#include "operators/convolution_runs.hpp"
#include "operators/placed.hpp"
#include "ops/any_type.hpp"

namespace kpconv::test {

inline constexpr std::array all_types{ElementType::float32, ElementType::float16, ElementType::bfloat16};

/// `use(T{})` for Eigen's type.
template <class Use>
auto with_scalar(ElementType type, const Use& use) {
  return type == ElementType::float32   ? use(float{})
         : type == ElementType::float16 ? use(Eigen::half{})
                                        : use(Eigen::bfloat16{});
}

inline Floats rounded(const Floats& values, ElementType type) {
  return with_scalar(type, [&]<class T>(T) { return Floats(values.cast<T>().template cast<float>()); });
}

/// A matrix on the device, with `gap` columns of NaN after each row, which must stay.
class Typed {
 public:
  Typed(Context& context, const Floats& values, ElementType type, int64_t gap = 0)
      : context_(context), type_(type), cols_(values.cols()) {
    Floats wide = Floats::Constant(values.rows(), cols_ + gap, NAN);
    wide.leftCols(cols_) = values;
    bytes_ = with_scalar(type, [&]<class T>(T) {
      return upload(backend_of(context), bytes_of(view(RowMatrix<T>(wide.cast<T>()))));
    });
  }

  /// Room for a result.
  Typed(Context& context, int64_t rows, int64_t cols, ElementType type, int64_t gap = 0)
      : Typed(context, Floats::Constant(rows, cols, NAN), type, gap) {}

  FeaturesOut operator*() {
    FeaturesOut values(bytes_, type_);
    values.cols = cols_;
    return values;
  }

  Floats read() {
    const Floats wide = with_scalar(type_, [&]<class T>(T) {
      RowMatrix<T> values(bytes_.rows(), bytes_.cols() / size_of(type_));
      context_.copy(bytes_.view(), bytes_of(View<T>(values.data(), values.rows(), values.cols())));
      return Floats(values.template cast<float>());
    });
    CHECK(wide.rightCols(wide.cols() - cols_).array().isNaN().all());
    return wide.leftCols(cols_);
  }

 private:
  Context& context_;
  ElementType type_;
  int64_t cols_;
  Array<std::byte> bytes_;
};

/// Float32 has the worked examples' 1e-4 of the largest magnitude. The others have four of their own
/// roundings: of an influence, a sum, a weight and the result.
inline void check_close(const Floats& found, const Doubles& expected, ElementType type) {
  REQUIRE(found.allFinite());
  const double share = type == ElementType::float32   ? 1e-4
                       : type == ElementType::float16 ? 4 * 0x1p-11
                                                      : 4 * 0x1p-8;
  CHECK((found.cast<double>() - expected).cwiseAbs().maxCoeff() <= share * expected.cwiseAbs().maxCoeff());
}

/// A convolution and, if asked, its gradients, against the oracle.
inline void check_typed_convolution(Context& context, ConvolutionCase given, ElementType type, int64_t gap,
                                    bool backward) {
  Variables<Floats>& values = given.values;
  values.features = rounded(values.features, type);
  Typed features(context, values.features, type, gap);
  const any_type::Layer layer{view(given.queries),       view(given.supports), view(given.table), *features,
                              view(given.kernel_points), view(values.weights), given.extent};
  ConvolveOptions options = given.options;
  options.bias = view(values.bias);
  const Doubles expected = oracle::convolve(given);
  Typed out(context, expected.rows(), expected.cols(), type, gap);
  if (given.depthwise) {
    any_type::convolve_depthwise(
        context, layer,
        {options.influence, values.attention.size() == 0 ? View<const float>() : view(values.attention),
         options.bias},
        *out);
  } else {
    any_type::convolve(context, layer, options, *out);
  }
  check_close(out.read(), expected, type);
  if (!backward) return;

  const Floats gradient = rounded(random_floats(expected.rows(), expected.cols(), 1, 77), type);
  Typed of_features(context, values.features.rows(), values.features.cols(), type, gap);
  Array<float> of_weights(values.weights.rows(), values.weights.cols());
  Array<float> of_bias(1, expected.cols());
  any_type::convolve_backward(context, layer, options, *Typed(context, gradient, type, gap),
                              {*of_features, of_weights, of_bias});
  const Variables<Doubles> right = oracle::gradients(given, gradient);
  check_close(of_features.read(), right.features, type);
  check_close(as_eigen(of_weights), right.weights, type);
  check_close(as_eigen(of_bias), Doubles(gradient.cast<double>().colwise().sum()), type);
}

/// The same for a linear layer.
inline void check_typed_linear(Context& context, int64_t rows, int64_t inputs, int64_t outputs,
                               ElementType type, int64_t gap, bool backward) {
  const Floats x = rounded(random_floats(rows, inputs, 1, 1), type);
  const Floats weights = random_floats(inputs, outputs, 1, 2);
  const Floats bias = random_floats(1, outputs, 1, 3);
  Typed features(context, x, type, gap);
  Typed out(context, rows, outputs, type, gap);
  any_type::linear(context, *features, view(weights), view(bias), *out);
  check_close(out.read(), (x.cast<double>() * weights.cast<double>()).rowwise() + bias.cast<double>().row(0),
              type);
  if (!backward) return;

  const Floats gradient = rounded(random_floats(rows, outputs, 1, 4), type);
  Typed of_features(context, rows, inputs, type, gap);
  Array<float> of_weights(inputs, outputs);
  any_type::linear_backward(context, *features, view(weights), *Typed(context, gradient, type, gap),
                            {*of_features, of_weights, {}});
  check_close(of_features.read(), gradient.cast<double>() * weights.cast<double>().transpose(), type);
  check_close(as_eigen(of_weights), x.cast<double>().transpose() * gradient.cast<double>(), type);
}

}  // namespace kpconv::test
