/// The vector code of fixed_point.hpp. NEON multiplies integers no sooner than floats, and has none.

#if defined(KPCONV_CPU_CONVOLUTION_FIXED_POINT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_FIXED_POINT_INL_H
#undef KPCONV_CPU_CONVOLUTION_FIXED_POINT_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_FIXED_POINT_INL_H
#endif

#include <algorithm>

#include "cpu/convolution/fixed_point.hpp"
#include "cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

// Highway 1.0 has no VNNI in this target, and a compiler would regroup integer sums and spill them.
#if HWY_TARGET <= HWY_AVX3
constexpr bool has_fixed_point = true;
inline bool runs_fixed_point() { return __builtin_cpu_supports("avx512vnni"); }
HWY_INLINE Floats add_pair_products(Floats a, Floats b, Floats sums) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sums.raw) : "v"(a.raw), "v"(b.raw));
  return sums;
}
#elif HWY_TARGET == HWY_AVX2
constexpr bool has_fixed_point = true;
inline bool runs_fixed_point() { return true; }
HWY_INLINE Floats add_pair_products(Floats a, Floats b, Floats sums) {
  Floats products;
  asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
      : "+x"(sums.raw), "=&x"(products.raw)
      : "x"(a.raw), "x"(b.raw));
  return sums;
}
#else
constexpr bool has_fixed_point = false;
inline bool runs_fixed_point() { return false; }
Floats add_pair_products(Floats a, Floats b, Floats sums);
#endif

/// A row that is not finite, or whose squares are not, gets a scale that makes all its outputs so.
HWY_NOINLINE inline void round_rows(const View<const float> rows, const float* input_scales,
                                    const View<float> out) {
  // This keeps a row of zeros from being divided by 0.
  constexpr float min_squares = 1e-36F;
  const int64_t half = rows.cols / 2;
  const auto scaled = [&](const float* row, int64_t c) HWY_ATTR {
    return hn::Mul(hn::LoadU(floats, row + c), hn::Load(floats, input_scales + c));
  };
  for (int64_t first = 0; first < rows.rows; first += lanes) {
    const int64_t count = std::min(lanes, rows.rows - first);
    HWY_ALIGN float steps[lanes] = {};
    HWY_ALIGN float factors[lanes];
    for (int64_t r = 0; r < count; ++r) {
      Floats low = hn::Zero(floats);
      Floats high = hn::Zero(floats);
      for (int64_t c = 0; c < half; c += lanes) {
        const Floats a = scaled(rows.row(first + r), c);
        const Floats b = scaled(rows.row(first + r), half + c);
        low = hn::MulAdd(a, a, low);
        high = hn::MulAdd(b, b, high);
      }
      steps[r] = hn::GetLane(hn::SumOfLanes(floats, hn::Add(low, high)));
    }
    const Floats norms = hn::Sqrt(hn::Add(hn::Load(floats, steps), hn::Set(floats, min_squares)));
    hn::Store(hn::Mul(norms, hn::Set(floats, 1 / fixed_point_norm)), floats, steps);
    hn::Store(hn::Div(hn::Set(floats, fixed_point_norm), norms), floats, factors);
    for (int64_t r = 0; r < count; ++r) {
      const float* const from = rows.row(first + r);
      float* const to = out.row(first + r);
      // Adding 1.5 * 2^23 rounds a float, and leaves the integer in its low bits.
      const auto rounded = [&, factor = hn::Set(floats, factors[r])](int64_t c) HWY_ATTR {
        return hn::BitCast(ints, hn::MulAdd(scaled(from, c), factor, hn::Set(floats, 0x1.8p23F)));
      };
      for (int64_t c = 0; c < half; c += lanes) {
        const Ints words = hn::OrAnd(hn::ShiftLeft<16>(rounded(half + c)), rounded(c), hn::Set(ints, 0xffff));
        hn::Store(hn::BitCast(floats, words), floats, to + c);
      }
      to[half] = steps[r];
    }
  }
}

/// Makes a GEMM's sink one for rounded factors.
template <class Sink>
struct Rescale : Sink {
  const float* row_scales;
  int64_t row_stride;
  const float* column_scales;

  HWY_INLINE Floats start(int64_t /*row*/, int64_t /*column*/) const { return hn::Zero(floats); }
  HWY_INLINE Floats finish(Floats sums, int64_t row, int64_t column) const {
    const Floats scales =
        hn::Mul(hn::Set(floats, row_scales[row * row_stride]), hn::Load(floats, column_scales + column));
    return Sink::finish(
        hn::MulAdd(hn::ConvertTo(floats, hn::BitCast(ints, sums)), scales, Sink::start(row, column)), row,
        column);
  }
};

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
