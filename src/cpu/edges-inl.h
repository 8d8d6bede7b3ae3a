/// A tile's edges, laid out flat so that vectors are full and loops are long.

#if defined(KPCONV_CPU_EDGES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_EDGES_INL_H
#undef KPCONV_CPU_EDGES_INL_H
#else
#define KPCONV_CPU_EDGES_INL_H
#endif

#include <bit>
#include <cmath>

#include "cpu/feature_kernels.hpp"
#include "cpu/tables-inl.h"
#include "cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

struct Edges {
  float* x;  ///< From the query to the support.
  float* y;
  float* z;
  int32_t* supports;
  int32_t* tags;     ///< The query's row in the tile, above the edge's index.
  int32_t* closest;  ///< The nearest kernel point, where only that one counts.
  int32_t* row_ends;
  int index_bits;
  int64_t size;

  HWY_INLINE Floats squared_distances(int64_t i, const Floats (&point)[3]) const {
    const Floats dx = hn::Sub(hn::Load(floats, x + i), point[0]);
    const Floats dy = hn::Sub(hn::Load(floats, y + i), point[1]);
    const Floats dz = hn::Sub(hn::Load(floats, z + i), point[2]);
    return hn::MulAdd(dz, dz, hn::MulAdd(dy, dy, hn::Mul(dx, dx)));
  }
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
              scratch.ints.row(Scratch::row_end),
              static_cast<int>(std::bit_width(static_cast<uint64_t>(tile.rows * table.cols + lanes))),
              0};

  for (int64_t row = 0; row < tile.rows; ++row) {
    const int64_t first = edges.size;
    edges.size +=
        copy_neighbors(table.row(tile.first_row + row), table.cols, supports.rows, edges.supports + first);
    edges.row_ends[row] = static_cast<int32_t>(edges.size);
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

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
