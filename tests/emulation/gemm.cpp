// The tensor-core kernels against the plain product, and their fallback.

#include <cfloat>
#include <cmath>

#include "emulation/emulated_runtime.hpp"
#include "gpu/operators/tiling.hpp"
#include "operators/oracle.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

using emulation::EmulatedGpu;
using emulation::Fault;

double relative_error(const Array<float>& found, const Doubles& expected) {
  REQUIRE(as_eigen(found).allFinite());
  return (as_eigen(found).cast<double>() - expected).cwiseAbs().maxCoeff() / expected.cwiseAbs().maxCoeff();
}

double linear_error(Context& context, int inputs, int outputs) {
  const Floats features = random_floats(70, inputs, 1, 1);
  const Floats weights = random_floats(inputs, outputs, 1, 2);
  const Floats bias = random_floats(1, outputs, 1, 3);
  return relative_error(linear(context, view(features), view(weights), view(bias)),
                        oracle::linear(features, weights, bias));
}

double convolution_error(Context& context, int inputs, int outputs) {
  const Floats points = random_floats(70, 3, 0.5F, 1);
  const Ints neighbors = random_table(70, 20, 70, 2);
  const Floats features = random_floats(70, inputs, 1, 3);
  const Floats kernel = random_floats(15, 3, 0.6F, 4);
  const Floats weights = random_floats(15 * inputs, outputs, 1, 5);
  return relative_error(convolve(context, view(points), view(points), view(neighbors), view(features),
                                 view(kernel), view(weights), 0.5),
                        oracle::convolve(points, points, neighbors, features, kernel, weights, 0.5, {}));
}

void check_every_tile(Precision precision, const std::string& prefix, double minimum, double maximum) {
  EmulatedGpu card(precision);
  for (const auto& [inputs, outputs] :
       {std::pair{1, 16}, {8, 8}, {21, 27}, {64, 64}, {70, 100}, {128, 256}, {35, 300}}) {
    CAPTURE(inputs, outputs);
    for (const auto error_of : {linear_error, convolution_error}) {
      const double error = error_of(card.context, inputs, outputs);
      CHECK(error > minimum);
      CHECK(error < maximum);
    }
  }
  CHECK(card.warnings.empty());
  // The portable kernels ran only as reference kernels.
  for (const gpu::TileShape& shape : gpu::tile_shapes) {
    for (const std::string layer : {"linear_", "convolve_"}) {
      CHECK(card.launches[layer + std::to_string(shape.columns)] == 1);
      CHECK(card.launches[prefix + layer + std::to_string(shape.columns)] > 1);
    }
  }
}

}  // namespace

TEST_CASE("cvt.rna rounds to 11 bits and ties away from zero") {
  CHECK(emulation::cvt_rna_tf32(2049) == 2050);
  CHECK(emulation::cvt_rna_tf32(-2049) == -2050);
  CHECK(emulation::cvt_rna_tf32(2048.999F) == 2048);
  CHECK(emulation::cvt_rna_tf32(2047) == 2047);
  CHECK(emulation::cvt_rna_tf32(FLT_MAX) == INFINITY);
}

TEST_CASE("three products equal the plain product in every tile") {
  check_every_tile(Precision::standard, "tf32x3_", 0, 2e-6);
}

TEST_CASE("one product equals the plain product to TF32's rounding in every tile") {
  check_every_tile(Precision::fast, "tf32_", 1e-5, 1e-3);
}

TEST_CASE("rounding toward zero does not pile up in a deep layer") {
  // Enough tiles that K stays in one split, and all terms positive.
  const Floats features = random_floats(gpu::wanted_blocks / 2 * TILE_ROWS(16) + 1, 1024, 1, 1).cwiseAbs();
  const Floats weights = random_floats(1024, 2, 1, 2).cwiseAbs();
  EmulatedGpu card(Precision::standard);
  CHECK(relative_error(linear(card.context, view(features), view(weights)),
                       oracle::linear(features, weights, {})) < 2e-6);
  CHECK(card.launches["reduce_split_k"] == 0);
}

TEST_CASE("the split keeps infinities and NaN and the largest float") {
  const Floats features = column({INFINITY, -INFINITY, NAN, FLT_MAX, 0, 3});
  Floats weights(1, 4);
  weights << 0.5F, -0.3F, 0, INFINITY;
  EmulatedGpu card(Precision::standard);
  const Floats found = as_eigen(linear(card.context, view(features), view(weights)));
  for (int row = 0; row < found.rows(); ++row) {
    for (int col = 0; col < found.cols(); ++col) {
      const float expected = features(row, 0) * weights(0, col);
      CAPTURE(row, col, expected, found(row, col));
      if (std::isfinite(expected)) {
        CHECK(std::abs(found(row, col) - expected) <= 2e-6F * std::abs(expected));
      } else {
        CHECK((std::isnan(expected) ? std::isnan(found(row, col)) : found(row, col) == expected));
      }
    }
  }
}

TEST_CASE("a kernel with the wrong layout gives way to its reference kernel with one warning") {
  const Fault fault = GENERATE(Fault::a_registers_swapped, Fault::b_k_adjacent, Fault::c_columns_apart);
  const Precision precision = GENERATE(Precision::standard, Precision::fast);
  EmulatedGpu card(precision, fault);
  for (const gpu::TileShape& shape : gpu::tile_shapes) {
    CAPTURE(fault, precision, shape.columns);
    card.warnings.clear();
    CHECK(convolution_error(card.context, 5, shape.columns) < 2e-6);
    CHECK(linear_error(card.context, 5, shape.columns) < 2e-6);
    REQUIRE(card.warnings.size() == 1);
    CHECK_THAT(card.warnings[0],
               Catch::Matchers::StartsWith("the tensor-core kernels for tiles of " +
                                           std::to_string(shape.columns) + " columns differ"));
  }
}

TEST_CASE("a kernel that is only inexact gives way too") {
  EmulatedGpu card(Precision::standard, Fault::two_bits_fewer);
  CHECK(linear_error(card.context, 40, 40) < 2e-6);
  CHECK(card.warnings.size() == 1);
}

TEST_CASE("a card without tensor cores ignores the precision") {
  EmulatedGpu card(Precision::fast, Fault::none, false);
  CHECK(convolution_error(card.context, 8, 8) < 2e-6);
  CHECK(card.launches["convolve_16"] == 1);
  CHECK(card.launches["tf32_convolve_16"] == 0);
  CHECK(card.warnings.empty());
}

TEST_CASE("selftest tries every tensor-core kernel and passes in both precisions and after a fallback") {
  const auto [precision, fault] =
      GENERATE(std::pair(Precision::standard, Fault::none), std::pair(Precision::fast, Fault::none),
               std::pair(Precision::standard, Fault::a_registers_swapped));
  EmulatedGpu card(precision, fault);
  for (const SelfTestResult& result : selftest(card.context)) {
    INFO(result.name << ": " << result.detail);
    CHECK(result.passed);
  }
  const std::string prefix = precision == Precision::fast ? "tf32_" : "tf32x3_";
  for (const gpu::TileShape& shape : gpu::tile_shapes) {
    CHECK(card.launches[prefix + "convolve_" + std::to_string(shape.columns)] > 0);
  }
  for (const gpu::GradientShape& shape : gpu::gradient_shapes) {
    CHECK(card.launches["tf32x3_weight_gradient_" + std::to_string(shape.columns)] > 0);
  }
  const size_t shapes = gpu::tile_shapes.size() + gpu::gradient_shapes.size();
  CHECK(card.warnings.size() == (fault == Fault::none ? 0 : shapes));
}

}  // namespace kpconv::test
