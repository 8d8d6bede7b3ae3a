/// The fused convolution of one tile of queries.
///
/// The tile's edges are laid out flat, so that vectors are full and loops are long. Then, for one kernel
/// point at a time: keep the edges within its reach, sum their features query by query, and multiply only the
/// queries that got any by that kernel point's weights.

#if defined(KPCONV_CPU_CONVOLVE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLVE_INL_H
#undef KPCONV_CPU_CONVOLVE_INL_H
#else
#define KPCONV_CPU_CONVOLVE_INL_H
#endif

#include <algorithm>
#include <bit>
#include <cmath>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/feature_kernels.hpp"
#include "cpu/product-inl.h"
#include "cpu/tables-inl.h"
#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

using HalfTag = hn::CappedTag<float, HWY_MAX(lanes / 2, 1)>;

inline int64_t feature_step(int64_t channels) {
  return channels <= lanes / 2 ? static_cast<int64_t>(hn::MaxLanes(HalfTag())) : lanes;
}

struct Edges {
  float* x;  ///< From the query to the support.
  float* y;
  float* z;
  int32_t* supports;
  int32_t* tags;     ///< The query's row in the tile, above the edge's index.
  int32_t* closest;  ///< The nearest kernel point, where only that one counts.
  int index_bits;
  int64_t size;

  HWY_INLINE Floats squared_distances(int64_t i, const Floats (&point)[3]) const {
    const Floats dx = hn::Sub(hn::Load(floats, x + i), point[0]);
    const Floats dy = hn::Sub(hn::Load(floats, y + i), point[1]);
    const Floats dz = hn::Sub(hn::Load(floats, z + i), point[2]);
    return hn::MulAdd(dz, dz, hn::MulAdd(dy, dy, hn::Mul(dx, dx)));
  }
};

/// The edges that count for one kernel point, query by query.
struct Links {
  float* weights;  ///< Squared distances at first, then influences.
  int32_t* tags;
  int32_t* continues;  ///< All ones where the link before has the same query.
  int32_t* queries;    ///< The distinct queries.
  int64_t size;
  int64_t query_count;
};

HWY_NOINLINE inline Edges list_edges(const Convolution& convolution, const Tile tile,
                                     const ConvolutionScratch& scratch) {
  using Scratch = ConvolutionScratch;
  const View<const int32_t> table = convolution.table;
  const View<const float> supports = convolution.supports;
  const View<const float> queries = convolution.queries;
  Edges edges{scratch.floats.row(Scratch::offset_x),
              scratch.floats.row(Scratch::offset_y),
              scratch.floats.row(Scratch::offset_z),
              scratch.ints.row(Scratch::edge_support),
              scratch.ints.row(Scratch::edge_tag),
              scratch.ints.row(Scratch::edge_closest),
              static_cast<int>(std::bit_width(static_cast<uint64_t>(tile.rows * table.cols + lanes))),
              0};

  for (int64_t row = 0; row < tile.rows; ++row) {
    const int64_t first = edges.size;
    edges.size +=
        copy_neighbors(table.row(tile.first_row + row), table.cols, supports.rows, edges.supports + first);
    const float* query = queries.row(tile.first_row + row);
    const Floats x = hn::Set(floats, query[0]);
    const Floats y = hn::Set(floats, query[1]);
    const Floats z = hn::Set(floats, query[2]);
    const Ints tag = hn::Set(ints, static_cast<int32_t>(row << edges.index_bits));
    // The table's width, and not the row's length, makes the loop's end predictable.
    for (int64_t i = first; i < first + table.cols; i += lanes) {
      hn::StoreU(x, floats, edges.x + i);
      hn::StoreU(y, floats, edges.y + i);
      hn::StoreU(z, floats, edges.z + i);
      hn::StoreU(tag, ints, edges.tags + i);
    }
  }

  // Gather instructions are slower than this on most processors.
  float* HWY_RESTRICT support_x = scratch.floats.row(Scratch::support_x);
  float* HWY_RESTRICT support_y = scratch.floats.row(Scratch::support_y);
  float* HWY_RESTRICT support_z = scratch.floats.row(Scratch::support_z);
#pragma GCC unroll 4
  for (int64_t i = 0; i < edges.size; ++i) {
    const float* support = supports.row(edges.supports[i]);
    hwy::CopyBytes<4>(support, support_x + i);
    hwy::CopyBytes<4>(support + 1, support_y + i);
    hwy::CopyBytes<4>(support + 2, support_z + i);
  }
  Ints indices = hn::Iota(ints, 0);
  for (int64_t i = 0; i < edges.size; i += lanes) {
    hn::Store(hn::Sub(hn::Load(floats, support_x + i), hn::Load(floats, edges.x + i)), floats, edges.x + i);
    hn::Store(hn::Sub(hn::Load(floats, support_y + i), hn::Load(floats, edges.y + i)), floats, edges.y + i);
    hn::Store(hn::Sub(hn::Load(floats, support_z + i), hn::Load(floats, edges.z + i)), floats, edges.z + i);
    hn::Store(hn::Or(hn::Load(ints, edges.tags + i), indices), ints, edges.tags + i);
    indices = hn::Add(indices, hn::Set(ints, lanes));
  }
  // The spare lanes of the last vector are out of every kernel point's reach.
  for (float* axis : {edges.x, edges.y, edges.z})
    hn::StoreU(hn::Set(floats, INFINITY), floats, axis + edges.size);
  return edges;
}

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

inline void divide_by_counts(const Edges& edges, const uint8_t* counted, float* products, int64_t stride) {
  for (int64_t i = 0; i < edges.size;) {
    const int32_t row = edges.tags[i] >> edges.index_bits;
    int64_t count = 0;
    for (; i < edges.size && edges.tags[i] >> edges.index_bits == row; ++i) {
      const float length = edges.x[i] * edges.x[i] + edges.y[i] * edges.y[i] + edges.z[i] * edges.z[i];
      count += std::isfinite(length) && counted[edges.supports[i]] != 0;
    }
    for (int64_t c = 0; count > 1 && c < stride; ++c) products[row * stride + c] /= static_cast<float>(count);
  }
}

inline void convolve_tile(const ConvolutionJob& job, const Tile& tile, const ConvolutionScratch& scratch) {
  using Scratch = ConvolutionScratch;
  const Convolution& convolution = job.convolution;
  const bool closest_only = convolution.aggregation == Aggregation::closest;
  const float extent = convolution.extent;
  const float squared_reach = convolution.influence == Influence::linear ? extent * extent : INFINITY;
  const int64_t stride = round_up(tile.columns, lanes);
  std::fill_n(scratch.products, tile.rows * stride, 0.0F);

  const Edges edges = list_edges(convolution, tile, scratch);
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
    multiply<true>({scratch.sums, job.features.cols, links.query_count, convolution.weights->inputs,
                    scratch.products, stride, links.queries},
                   *convolution.weights, k, tile);
  }

  if (convolution.count_normalized) divide_by_counts(edges, job.counted, scratch.products, stride);
  finish_tile(scratch.products, convolution.epilogue, tile, job.out);
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
