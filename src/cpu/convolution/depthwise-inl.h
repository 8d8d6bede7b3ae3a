/// KPConvD and KPConvX. A row's channels stay in registers while its links go by.

#if defined(KPCONV_CPU_CONVOLUTION_DEPTHWISE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_DEPTHWISE_INL_H
#undef KPCONV_CPU_CONVOLUTION_DEPTHWISE_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_DEPTHWISE_INL_H
#endif

#include <algorithm>

#include "cpu/convolution/depthwise_kernels.hpp"
#include "cpu/convolution/gemm-inl.h"
#include "cpu/convolution/influence-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

inline void link_tile(const KernelGeometry& geometry, const Tile& tile, const ConvolutionScratch& scratch,
                      ClosestLinks& links) {
  const Edges edges = list_edges(geometry, tile, scratch);
  const InfluenceCurve curve(geometry.influence, geometry.extent);
  const Floats reach = hn::Set(floats, curve.squared_reach());
  float* minimum = scratch.floats.row(ConvolutionScratch::link_weight);
  find_closest(edges, shared_points(geometry.kernel_points), minimum);
  for (int64_t i = 0; i < edges.size; i += lanes) {
    const Floats distances = hn::Load(floats, minimum + i);
    const auto linked =
        hn::And(hn::Lt(distances, reach),
                hn::RebindMask(floats, hn::Gt(hn::Load(ints, edges.closest + i), hn::Set(ints, -1))));
    hn::Store(hn::IfThenElseZero(linked, curve.at(distances)), floats, minimum + i);
  }
  for (int64_t row = 0; row < tile.rows; ++row) {
    int32_t* HWY_RESTRICT supports = &links.integers(tile.first_row + row, 1);
    int32_t* HWY_RESTRICT kernel_points = supports + geometry.table.cols;
    float* HWY_RESTRICT influences = &links.influences(tile.first_row + row);
    int64_t size = 0;
    for (int64_t i = edges.row_begin(row), end = edges.row_ends[row]; i < end; ++i) {
      supports[size] = edges.supports[i];
      kernel_points[size] = edges.closest[i];
      influences[size] = minimum[i];
      size += minimum[i] > 0;
    }
    links.integers(tile.first_row + row) = static_cast<int32_t>(size);
  }
}

/// Gives each link the sigmoids of its kernel point's attention. Only these few of a row's are ever needed.
/// The attention is that of `query`, or of each link's source if that is negative.
inline void open_gates(const DepthwiseJob& job, const LinkList& links, int64_t query,
                       float* HWY_RESTRICT gates) {
  const View<const float> attention = job.attention;
  const int64_t groups = job.groups;
  constexpr int64_t step = hn::MaxLanes(HalfTag());
  const float* end = &attention(attention.rows - 1, attention.cols);
  for (int64_t n = 0; n < links.size; ++n) {
    const float* from = &attention(query < 0 ? links.sources[n] : query, links.kernel_points[n] * groups);
    if (end - from < round_up(groups, step)) {
      std::copy_n(from, groups, gates + n * groups);
      continue;
    }
    for (int64_t p = 0; p < groups; p += step)
      hn::StoreU(hn::LoadU(HalfTag(), from + p), HalfTag(), gates + n * groups + p);
  }
  hn::StoreU(hn::Zero(floats), floats, gates + links.size * groups);
  for (int64_t p = 0; p < links.size * groups; p += lanes)
    hn::Store(sigmoid(hn::LoadU(floats, gates + p)), floats, gates + p);
}

/// One link's gates, for the vector of channels at `column`.
HWY_INLINE Floats gates_of(const DepthwiseJob& job, const float* gates, int64_t column) {
  return hn::TableLookupLanes(hn::LoadU(floats, gates + job.group_of[column / lanes]),
                              hn::SetTableIndices(floats, job.group_lane + column));
}

/// Adds the links' terms to `row`, from `column` on, `Vectors` at a time and then fewer.
template <bool Gated, int Vectors = 4>
HWY_INLINE void sum_links(const DepthwiseJob& job, const View<const float>& features, const LinkList& links,
                          const DepthwiseScratch& scratch, int64_t column = 0) {
  for (; column + Vectors * lanes <= features.cols; column += Vectors * lanes) {
    Floats sums[Vectors];
    for (int v = 0; v < Vectors; ++v) sums[v] = hn::Load(floats, scratch.row + column + v * lanes);
    for (int64_t n = 0; n < links.size; ++n) {
      const float* values = features.row(links.sources[n]) + column;
      const float* weights = job.weights.row(links.kernel_points[n]) + column;
      const Floats influence = hn::Set(floats, links.influences[n]);
      for (int v = 0; v < Vectors; ++v) {
        Floats factor = hn::Mul(influence, hn::LoadU(floats, weights + v * lanes));
        if constexpr (Gated)
          factor = hn::Mul(factor, gates_of(job, scratch.gates + n * job.groups, column + v * lanes));
        sums[v] = hn::MulAdd(factor, hn::LoadU(floats, values + v * lanes), sums[v]);
      }
    }
    for (int v = 0; v < Vectors; ++v) hn::Store(sums[v], floats, scratch.row + column + v * lanes);
  }
  if constexpr (Vectors > 1) sum_links<Gated, Vectors / 2>(job, features, links, scratch, column);
}

HWY_NOINLINE inline void add_links(const DepthwiseJob& job, const View<const float>& features,
                                   const LinkList& links, int64_t query, const DepthwiseScratch& scratch) {
  if (!job.attention.present()) return sum_links<false>(job, features, links, scratch);
  open_gates(job, links, query, scratch.gates);
  sum_links<true>(job, features, links, scratch);
}

/// The attention is far larger than any cache, and is read in scattered pieces.
HWY_INLINE void prefetch_attention(const DepthwiseJob& job, int64_t query) {
  if (query >= job.attention.rows) return;
  const LinkList links = links_of(job.links, query);
  for (int64_t n = 0; n < links.size; ++n)
    hwy::Prefetch(&job.attention(query, links.kernel_points[n] * job.groups));
}

inline void convolve_rows(const DepthwiseJob& job, const Epilogue& epilogue, int64_t begin, int64_t end,
                          const DepthwiseScratch& scratch, View<float> out) {
  for (int64_t query = begin; query < end; ++query) {
    std::fill_n(scratch.row, job.weights.cols, 0.0F);
    prefetch_attention(job, query + tuning::prefetched_attention_rows);
    add_links(job, job.features, links_of(job.links, query), query, scratch);
    finish_tile(scratch.row, epilogue, {query, 1, 0, job.channels}, out);
  }
}

/// Where a query's links name a support, or their number. Repeats of an edge are all alike.
HWY_INLINE int64_t place_of(const LinkList& links, int32_t support) {
  for (int64_t n = 0; n < links.size; n += lanes) {
    const int64_t lane =
        hn::FindFirstTrue(ints, hn::Eq(hn::LoadU(ints, links.sources + n), hn::Set(ints, support)));
    if (lane >= 0) return std::min(n + lane, links.size);
  }
  return links.size;
}

inline void reversed_rows(const DepthwiseJob& job, const Cells& readers, int64_t begin, int64_t end,
                          const DepthwiseScratch& scratch, FloatTarget out) {
  constexpr int64_t room = tuning::depthwise_piece_links;
  int32_t queries[room];
  int32_t kernel_points[room];
  float influences[room];
  const Epilogue epilogue = epilogue_of(out);
  for (int64_t support = begin; support < end; ++support) {
    std::fill_n(scratch.row, job.weights.cols, 0.0F);
    const int64_t last = readers.starts(support + 1);
    for (int64_t member = readers.starts(support); member < last;) {
      int64_t size = 0;
      for (; member < last && size < room; ++member) {
        const LinkList links = links_of(job.links, readers.members(member));
        const int64_t place = place_of(links, static_cast<int32_t>(support));
        if (place == links.size) continue;
        queries[size] = readers.members(member);
        kernel_points[size] = links.kernel_points[place];
        influences[size++] = links.influences[place];
      }
      add_links(job, job.gradient, {queries, kernel_points, influences, size}, -1, scratch);
    }
    finish_tile(scratch.row, epilogue, {support, 1, 0, job.channels}, out.values);
  }
}

inline void gradient_rows(const DepthwiseJob& job, int64_t begin, int64_t end,
                          const DepthwiseScratch& scratch, float* weight_sums,
                          View<float> attention_gradient) {
  const bool gated = job.attention.present();
  const int64_t width = job.weights.cols;
  const int64_t group_size = gated ? job.channels / job.groups : 0;
  for (int64_t query = begin; query < end; ++query) {
    const LinkList links = links_of(job.links, query);
    if (gated) open_gates(job, links, query, scratch.gates);
    if (attention_gradient.present()) std::fill_n(attention_gradient.row(query), job.attention.cols, 0.0F);
    for (int64_t n = 0; n < links.size; ++n) {
      const int64_t k = links.kernel_points[n];
      const float* gates = scratch.gates + n * job.groups;
      const float* values = job.features.row(links.sources[n]);
      const Floats influence = hn::Set(floats, links.influences[n]);
      for (int64_t c = 0; c < width; c += lanes) {
        Floats term = hn::Mul(hn::Mul(influence, hn::LoadU(floats, values + c)),
                              hn::LoadU(floats, &job.gradient(query, c)));
        if (gated) {
          term = hn::Mul(term, gates_of(job, gates, c));
          hn::Store(hn::Mul(term, hn::LoadU(floats, &job.weights(k, c))), floats, scratch.row + c);
        }
        if (weight_sums == nullptr) continue;
        float* sum = weight_sums + k * width + c;
        hn::Store(hn::Add(hn::Load(floats, sum), term), floats, sum);
      }
      for (int64_t p = 0; attention_gradient.present() && p < job.groups; ++p) {
        float sum = 0;
#pragma GCC unroll 4
        for (int64_t c = 0; c < group_size; ++c) sum += scratch.row[p * group_size + c];
        attention_gradient(query, k * job.groups + p) += sum * (1 - gates[p]);
      }
    }
  }
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
