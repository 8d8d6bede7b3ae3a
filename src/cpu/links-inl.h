/// The sparse way through a tile. For one kernel point at a time: keep the edges within its reach, sum their
/// features query by query, and multiply only the queries that got any by that kernel point's weights.

#if defined(KPCONV_CPU_LINKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_LINKS_INL_H
#undef KPCONV_CPU_LINKS_INL_H
#else
#define KPCONV_CPU_LINKS_INL_H
#endif

#include <algorithm>
#include <cmath>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/edges-inl.h"
#include "cpu/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

using HalfTag = hn::CappedTag<float, HWY_MAX(lanes / 2, 1)>;

inline int64_t feature_step(int64_t channels) {
  return channels <= lanes / 2 ? static_cast<int64_t>(hn::MaxLanes(HalfTag())) : lanes;
}

/// The edges that count for one kernel point, query by query.
struct Links {
  float* weights;  ///< Squared distances at first, then influences.
  int32_t* tags;
  int32_t* continues;  ///< All ones where the link before has the same query.
  int32_t* queries;    ///< The distinct queries.
  int64_t size;
  int64_t query_count;
};

inline void find_closest(const Edges& edges, View<const float> kernel_points) {
  for (int64_t i = 0; i < edges.size; i += lanes) {
    Floats least = hn::Set(floats, INFINITY);
    Ints closest = hn::Set(ints, -1);
    for (int32_t k = 0; k < kernel_points.rows; ++k) {
      const float* point = kernel_points.row(k);
      const Floats distances = edges.squared_distances(
          i, {hn::Set(floats, point[0]), hn::Set(floats, point[1]), hn::Set(floats, point[2])});
      const auto nearer = hn::Lt(distances, least);
      least = hn::IfThenElse(nearer, distances, least);
      closest = hn::IfThenElse(hn::RebindMask(ints, nearer), hn::Set(ints, k), closest);
    }
    hn::Store(closest, ints, edges.closest + i);
  }
}

template <bool ClosestOnly>
HWY_NOINLINE int64_t find_links(const Edges edges, const float* point, int32_t kernel_point,
                                float squared_reach, float* HWY_RESTRICT weights,
                                int32_t* HWY_RESTRICT tags) {
  const Floats center[3] = {hn::Set(floats, point[0]), hn::Set(floats, point[1]), hn::Set(floats, point[2])};
  const Floats reach = hn::Set(floats, squared_reach);
  int64_t size = 0;
#pragma GCC unroll 2
  for (int64_t i = 0; i < edges.size; i += lanes) {
    const Floats distances = edges.squared_distances(i, center);
    auto linked = hn::Lt(distances, reach);
    if constexpr (ClosestOnly) {
      const auto closest = hn::Eq(hn::Load(ints, edges.closest + i), hn::Set(ints, kernel_point));
      linked = hn::And(linked, hn::RebindMask(floats, closest));
    }
    const Selection selection(linked);
    store_selected(selection, distances, weights + size);
    store_selected(selection, hn::Load(ints, edges.tags + i), tags + size);
    size += selection.size();
  }
  return size;
}

/// Turns distances into influences, and finds where each query's links begin.
template <Influence Kind>
HWY_INLINE void weigh_links(Links& links, int index_bits, float extent) {
  const Floats one = hn::Set(floats, 1);
  const Floats rate = hn::Set(floats, Kind == Influence::gaussian ? -gaussian_rate(extent) : 1 / extent);
  links.tags[-1] = -1;
  hn::StoreU(hn::Set(ints, links.tags[links.size - 1]), ints, links.tags + links.size);
  hn::StoreU(one, floats, links.weights + links.size);
  int64_t query_count = 0;
  for (int64_t i = 0; i < links.size; i += lanes) {
    const Floats distances = hn::Load(floats, links.weights + i);
    Floats influence = one;
    if constexpr (Kind == Influence::linear) influence = hn::NegMulAdd(hn::Sqrt(distances), rate, one);
    if constexpr (Kind == Influence::gaussian) {
      // Below this the result is nothing, and its products would be slow denormals.
      const Floats exponent = hn::Mul(distances, rate);
      influence = hn::IfThenElseZero(hn::Gt(exponent, hn::Set(floats, -80)), hn::Exp(floats, exponent));
    }
    hn::Store(influence, floats, links.weights + i);

    const Ints queries = hn::ShiftRightSame(hn::Load(ints, links.tags + i), index_bits);
    const auto same = hn::Eq(queries, hn::ShiftRightSame(hn::LoadU(ints, links.tags + i - 1), index_bits));
    hn::Store(hn::VecFromMask(ints, same), ints, links.continues + i);
    const Selection fresh(hn::RebindMask(floats, hn::Not(same)));
    store_selected(fresh, queries, links.queries + query_count);
    query_count += fresh.size();
  }
  links.query_count = query_count;
}

/// Sums `Vectors` vectors of features for each query. A query has about three links, too few for a loop of
/// its own: the running sum is stored after every link, and masked off where the next query begins.
template <int Vectors, class Tag>
HWY_NOINLINE void sum_columns(Tag tag, const Edges& edges, const Links links,
                              const float* HWY_RESTRICT features, int64_t feature_stride,
                              float* HWY_RESTRICT sums, int64_t sum_stride) {
  constexpr int64_t width = hn::MaxLanes(Tag());
  const hn::RebindToSigned<Tag> int_tag;
  const int32_t* supports = edges.supports;
  const auto index_mask = static_cast<uint32_t>((uint64_t{1} << edges.index_bits) - 1);
  hn::Vec<Tag> running[Vectors];
  for (int v = 0; v < Vectors; ++v) running[v] = hn::Zero(tag);
  int64_t place = -sum_stride;
#pragma GCC unroll 2
  for (int64_t i = 0; i < links.size; ++i) {
    const float* row = features + supports[links.tags[i] & index_mask] * feature_stride;
    const auto influence = hn::Set(tag, links.weights[i]);
    const auto keep = hn::BitCast(tag, hn::Set(int_tag, links.continues[i]));
    place += sum_stride & ~int64_t{links.continues[i]};
    for (int v = 0; v < Vectors; ++v) {
      running[v] = hn::MulAdd(influence, hn::LoadU(tag, row + v * width), hn::And(running[v], keep));
      hn::Store(running[v], tag, sums + place + v * width);
    }
  }
}

HWY_INLINE void sum_features(const Edges& edges, const Links& links, const View<const float>& features,
                             float* sums) {
  const int64_t width = features.cols;
  if (width < lanes)
    return sum_columns<1>(HalfTag(), edges, links, features.data, features.stride, sums, width);
  for (int64_t c = 0; c < width;) {
    const auto sum = [&](auto vectors) HWY_ATTR {
      sum_columns<vectors>(floats, edges, links, features.data + c, features.stride, sums + c, width);
      c += vectors * lanes;
    };
    while (c + 8 * lanes <= width) sum(std::integral_constant<int, 8>());
    if (c + 4 * lanes <= width) sum(std::integral_constant<int, 4>());
    if (c + 2 * lanes <= width) sum(std::integral_constant<int, 2>());
    if (c + lanes <= width) sum(std::integral_constant<int, 1>());
  }
}

inline void multiply_links(const ConvolutionJob& job, const Tile& tile, const Edges& edges,
                           const ConvolutionScratch& scratch) {
  using Scratch = ConvolutionScratch;
  const Convolution& convolution = job.convolution;
  const bool closest_only = convolution.aggregation == Aggregation::closest;
  const float extent = convolution.extent;
  const float squared_reach = convolution.influence == Influence::linear ? extent * extent : INFINITY;
  const int64_t stride = round_up(tile.columns, lanes);
  std::fill_n(scratch.products, tile.rows * stride, 0.0F);
  if (closest_only) find_closest(edges, convolution.kernel_points);
  // The tags begin a vector late, to leave room for one before the first.
  Links links{scratch.floats.row(Scratch::link_weight), scratch.ints.row(Scratch::link_tag) + lanes,
              scratch.ints.row(Scratch::link_continues), scratch.ints.row(Scratch::linked_query)};

  for (int32_t k = 0; k < convolution.kernel_points.rows; ++k) {
    links.size =
        (closest_only ? find_links<true> : find_links<false>)(edges, convolution.kernel_points.row(k), k,
                                                              squared_reach, links.weights, links.tags);
    if (links.size == 0) continue;
    switch (convolution.influence) {
      case Influence::linear:
        weigh_links<Influence::linear>(links, edges.index_bits, extent);
        break;
      case Influence::gaussian:
        weigh_links<Influence::gaussian>(links, edges.index_bits, extent);
        break;
      case Influence::constant:
        weigh_links<Influence::constant>(links, edges.index_bits, extent);
        break;
    }
    sum_features(edges, links, job.features, scratch.sums);
    multiply({scratch.sums, job.features.cols, links.query_count, convolution.weights->inputs},
             &convolution.weights->data(k), tile.first_column, tile.columns,
             AddToRows{scratch.products, stride, links.queries});
  }
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
