/// The dense way through a tile, for few input channels, linear influence and summing. A vector holds one
/// edge's influences on several kernel points; multiplying by the zeros among them costs less than finding
/// the others.

#if defined(KPCONV_CPU_CONVOLUTION_DENSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_DENSE_INL_H
#undef KPCONV_CPU_CONVOLUTION_DENSE_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_DENSE_INL_H
#endif

#include "cpu/convolution/edges-inl.h"
#include "cpu/convolution/gemm-inl.h"
#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// Fills a row of `[channel][kernel point]` sums for each query.
template <int Channels>
HWY_NOINLINE void sum_densely(const ConvolutionJob& job, const Edges edges, int64_t rows,
                              float* HWY_RESTRICT sums) {
  const View<const float> features = job.features;
  if constexpr (Channels > 1) {
    if (features.cols < Channels) return sum_densely<Channels - 1>(job, edges, rows, sums);
  }
  const View<const float> kernel = job.kernel_axes;
  const Floats one = hn::Set(floats, 1);
  const Floats rate = hn::Set(floats, 1 / job.convolution.geometry.extent);
  for (int64_t row = 0; row < rows; ++row, sums += Channels * kernel.cols) {
    for (int64_t k = 0; k < kernel.cols; k += lanes) {
      const Floats x = hn::Load(floats, &kernel(0, k));
      const Floats y = hn::Load(floats, &kernel(1, k));
      const Floats z = hn::Load(floats, &kernel(2, k));
      Floats running[Channels];
      for (int c = 0; c < Channels; ++c) running[c] = hn::Zero(floats);
      for (int64_t i = row == 0 ? 0 : edges.row_ends[row - 1]; i < edges.row_ends[row]; ++i) {
        const Floats dx = hn::Sub(hn::Set(floats, edges.x[i]), x);
        const Floats dy = hn::Sub(hn::Set(floats, edges.y[i]), y);
        const Floats dz = hn::Sub(hn::Set(floats, edges.z[i]), z);
        const Floats distance = hn::Sqrt(hn::MulAdd(dz, dz, hn::MulAdd(dy, dy, hn::Mul(dx, dx))));
        Floats influence = hn::NegMulAdd(distance, rate, one);
        influence = hn::IfThenElseZero(hn::Gt(influence, hn::Zero(floats)), influence);
        const float* values = features.row(edges.supports[i]);
        for (int c = 0; c < Channels; ++c)
          running[c] = hn::MulAdd(hn::Set(floats, values[c]), influence, running[c]);
      }
      for (int c = 0; c < Channels; ++c) hn::Store(running[c], floats, sums + c * kernel.cols + k);
    }
  }
}

/// Those rows, as the left side of a GEMM.
inline Gemm dense_sums(const ConvolutionJob& job, const Edges& edges, int64_t rows, float* sums) {
  const int64_t gemm_k = job.features.cols * job.kernel_axes.cols;
  sum_densely<tuning::max_dense_inputs>(job, edges, rows, sums);
  return {sums, gemm_k, rows, gemm_k};
}

inline const float* dense_matrix(const PackedMatrix& weights) { return &weights.data(weights.kernel_size); }

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
