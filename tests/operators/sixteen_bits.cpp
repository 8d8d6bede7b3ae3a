// Features in float16 and bfloat16.

#include "operators/sixteen_bits.hpp"

#include <bit>

#include "operators/devices.hpp"
#include "operators/oracle.hpp"

namespace kpconv::test {

TEST_CASE("16 bits: every value converts exactly and those between round to even") {
  const ElementType type = GENERATE(ElementType::float16, ElementType::bfloat16);
  // Each value of the type, and the tie above it with that tie's neighbours.
  Floats wide(65536, 4);
  for (int bits = 0; bits < 65536; ++bits) {
    const auto value = [&](int pattern) {
      const auto narrow = static_cast<uint16_t>(pattern);
      return type == ElementType::float16 ? static_cast<float>(Eigen::numext::bit_cast<Eigen::half>(narrow))
                                          : std::bit_cast<float>(uint32_t{narrow} << 16);
    };
    const bool is_largest = std::isinf(value(bits + 1));
    const float tie =
        value(bits) + (is_largest ? value(bits) - value(bits - 1) : value(bits + 1) - value(bits)) / 2;
    wide.row(bits) << value(bits), tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie);
  }
  // Eigen flushes bfloat16's subnormals.
  wide = (wide.array().abs() < 0x1p-126F).select(0, wide);
  const auto without_nan = [](const Floats& values) {
    return Floats(values.array().isNaN().select(-7, values));
  };
  on_every_backend([&](Context& context) {
    Typed narrow(context, wide.rows(), 4, type, 1);
    Typed back(context, wide.rows(), 4, ElementType::float32, 3);
    backend_of(context).indexing->convert({*Typed(context, wide, ElementType::float32, 2), *narrow});
    backend_of(context).indexing->convert({*narrow, *back});
    check_equal(without_nan(narrow.read()), without_nan(rounded(wide, type)));
    check_equal(without_nan(back.read()), without_nan(rounded(wide, type)));
  });
}

TEST_CASE("16 bits: layers and their gradients equal the oracle") {
  const ElementType type = GENERATE(ElementType::float16, ElementType::bfloat16);
  on_every_backend([&](Context& context) {
    check_typed_convolution(context, random_case(LayerKind::rigid, {50, 60, 9, 15, 12, 20}), type, 0, true);
    // Neither has a typed kernel.
    check_typed_convolution(context, random_case(LayerKind::rigid, {20, 30, 9, 17, 5, 7}), type, 1, true);
    check_typed_convolution(
        context, random_case(LayerKind::rigid, {20, 30, 9, 4, 5, 7}, {.aggregation = Aggregation::closest}),
        type, 0, true);
    check_typed_convolution(context, random_case(LayerKind::attentive, {20, 30, 9, 20, 12, 2}), type, 3,
                            false);
    check_typed_linear(context, 50, 9, 21, type, 1, true);
  });
}

TEST_CASE("16 bits: pools are exact and may change the type") {
  const ElementType type = GENERATE(from_range(all_types));
  const ElementType other = GENERATE(from_range(all_types));
  const int64_t channels = GENERATE(5, 8);
  const Floats x = rounded(random_floats(30, channels, 1, 1), type);
  const Ints rows = random_table(40, 6, 30, 2);
  on_every_backend([&](Context& context) {
    Typed features(context, x, type);
    Typed out(context, 40, channels, other, 4);
    for (const Padding padding : {Padding::zero, Padding::ignored}) {
      any_type::max_pool(context, *features, view(rows), padding, *out);
      check_equal(out.read(), rounded(oracle::max_pool(x, rows, padding).cast<float>(), other));
    }
    any_type::nearest_upsample(context, *features, view(rows), *out);
    check_equal(out.read(), rounded(oracle::nearest_upsample(x, rows).cast<float>(), other));
  });
}

}  // namespace kpconv::test
