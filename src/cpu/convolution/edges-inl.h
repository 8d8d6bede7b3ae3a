/// A tile's edges, laid out flat so that vectors are full and loops are long.

#if defined(KPCONV_CPU_CONVOLUTION_EDGES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_EDGES_INL_H
#undef KPCONV_CPU_CONVOLUTION_EDGES_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_EDGES_INL_H
#endif

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/convolution/feature_kernels.hpp"
#include "cpu/geometry/geometry_kernels.hpp"
#include "cpu/simd/tables-inl.h"
#include "cpu/simd/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

using HalfTag = hn::CappedTag<float, HWY_MAX(lanes / 2, 1)>;

/// A position in each lane.
struct Points {
  Floats x, y, z;

  HWY_INLINE Floats squared_length() const { return hn::MulAdd(z, z, hn::MulAdd(y, y, hn::Mul(x, x))); }
  HWY_INLINE Points minus(const Points& other) const {
    return {hn::Sub(x, other.x), hn::Sub(y, other.y), hn::Sub(z, other.z)};
  }
};

HWY_INLINE Points repeat_point(const float* x, int64_t axis_stride = 1) {
  return {hn::Set(floats, x[0]), hn::Set(floats, x[axis_stride]), hn::Set(floats, x[2 * axis_stride])};
}

HWY_INLINE Points load_points(const float* x, int64_t axis_stride) {
  return {hn::LoadU(floats, x), hn::LoadU(floats, x + axis_stride), hn::LoadU(floats, x + 2 * axis_stride)};
}

struct Edges {
  float* x;  ///< From the query to the support.
  float* y;
  float* z;
  const int32_t* supports;  ///< By the index in a tag.
  int32_t* tags;            ///< The query's row in the tile, above the edge's index as it was listed.
  int32_t* closest;         ///< The nearest kernel point, where only that one counts.
  int32_t* row_ends;
  int index_bits;
  int64_t size;

  HWY_INLINE Points load(int64_t i) const {
    return {hn::LoadU(floats, x + i), hn::LoadU(floats, y + i), hn::LoadU(floats, z + i)};
  }
  HWY_INLINE Points repeat(int64_t i) const { return repeat_point(x + i, y - x); }
  HWY_INLINE int64_t row_begin(int64_t row) const { return row == 0 ? 0 : row_ends[row - 1]; }
  HWY_INLINE uint32_t index_mask() const { return static_cast<uint32_t>((uint64_t{1} << index_bits) - 1); }

  /// Puts the spare lanes of the last vector out of every kernel point's reach.
  HWY_INLINE void close() const {
    for (float* axis : {x, y, z}) hn::StoreU(hn::Set(floats, INFINITY), floats, axis + size);
  }
};

HWY_INLINE Edges no_edges(const ConvolutionScratch& scratch, const int32_t* supports, int64_t max_edges) {
  using Scratch = ConvolutionScratch;
  return {scratch.floats.row(Scratch::offset_x),
          scratch.floats.row(Scratch::offset_y),
          scratch.floats.row(Scratch::offset_z),
          supports,
          scratch.ints.row(Scratch::edge_tag),
          scratch.ints.row(Scratch::edge_closest),
          scratch.ints.row(Scratch::row_end),
          static_cast<int>(std::bit_width(static_cast<uint64_t>(max_edges + lanes))),
          0};
}

/// Gives `count` edges from `first` on their query's position and row.
HWY_INLINE void mark_row(const Edges& edges, int64_t row, const float* query, int64_t first, int64_t count) {
  const Points point = repeat_point(query);
  const Ints tag = hn::Set(ints, static_cast<int32_t>(row << edges.index_bits));
  for (int64_t i = first; i < first + count; i += lanes) {
    hn::StoreU(point.x, floats, edges.x + i);
    hn::StoreU(point.y, floats, edges.y + i);
    hn::StoreU(point.z, floats, edges.z + i);
    hn::StoreU(tag, ints, edges.tags + i);
  }
}

/// Turns the marks into offsets and whole tags.
HWY_NOINLINE inline void reach_supports(const Edges edges, const View<const float> supports,
                                        const ConvolutionScratch& scratch) {
  // Gather instructions are slower than this on most processors.
  float* HWY_RESTRICT support_x = scratch.floats.row(ConvolutionScratch::spare_x);
  float* HWY_RESTRICT support_y = scratch.floats.row(ConvolutionScratch::spare_y);
  float* HWY_RESTRICT support_z = scratch.floats.row(ConvolutionScratch::spare_z);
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
  edges.close();
}

HWY_NOINLINE inline Edges list_edges(const KernelGeometry geometry, const Tile tile,
                                     const ConvolutionScratch& scratch) {
  const View<const int32_t> table = geometry.table;
  int32_t* supports = scratch.ints.row(ConvolutionScratch::edge_support);
  Edges edges = no_edges(scratch, supports, tile.rows * table.cols);
  for (int64_t row = 0; row < tile.rows; ++row) {
    const int64_t first = edges.size;
    edges.size +=
        copy_neighbors(table.row(tile.first_row + row), table.cols, geometry.supports.rows, supports + first);
    edges.row_ends[row] = static_cast<int32_t>(edges.size);
    // The table's width, and not the row's length, makes the loop's end predictable.
    mark_row(edges, row, geometry.queries.row(tile.first_row + row), first, table.cols);
  }
  reach_supports(edges, geometry.supports, scratch);
  return edges;
}

/// The `count` edges of a reversed table from its member `first` on.
HWY_NOINLINE inline Edges list_reversed_edges(const ConvolutionJob& job, const Tile tile, int64_t first,
                                              int64_t count, const ConvolutionScratch& scratch) {
  const View<const float> queries = job.convolution.geometry.queries;
  const int32_t* ends = job.readers->starts.data() + tile.first_row + 1;
  Edges edges = no_edges(scratch, job.readers->members.data() + first, count);
  for (int64_t row = 0; row < tile.rows; ++row) {
    const int64_t end = std::clamp<int64_t>(ends[row] - first, 0, count);
    // Most rows then take the same number of steps.
    mark_row(edges, row, queries.row(tile.first_row + row), edges.size,
             std::max(end - edges.size, vector_slack));
    edges.row_ends[row] = static_cast<int32_t>(edges.size = end);
  }
  reach_supports(edges, job.convolution.geometry.supports, scratch);
  return edges;
}

/// An empty list in the spare rows, for some of these edges. It has no row ends.
HWY_INLINE Edges no_edges_of(Edges edges, const ConvolutionScratch& scratch) {
  using Scratch = ConvolutionScratch;
  edges.x = scratch.floats.row(Scratch::spare_x);
  edges.y = scratch.floats.row(Scratch::spare_y);
  edges.z = scratch.floats.row(Scratch::spare_z);
  edges.tags = scratch.ints.row(Scratch::spare_tag);
  edges.row_ends = nullptr;
  edges.size = 0;
  return edges;
}

/// Appends the chosen ones among the vector of edges at `i`.
HWY_INLINE void append_edges(const Edges& from, int64_t i, hn::Mask<FloatTag> chosen, Edges& to) {
  const Selection selection(chosen);
  const Points offsets = from.load(i);
  store_selected(selection, offsets.x, to.x + to.size);
  store_selected(selection, offsets.y, to.y + to.size);
  store_selected(selection, offsets.z, to.z + to.size);
  store_selected(selection, hn::LoadU(ints, from.tags + i), to.tags + to.size);
  to.size += selection.size();
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
