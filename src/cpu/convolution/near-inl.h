/// Drops the edges that count for no kernel point, before each kernel point looks through them. On a table
/// of the deformable radius, those are most.

#if defined(KPCONV_CPU_CONVOLUTION_NEAR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_NEAR_INL_H
#undef KPCONV_CPU_CONVOLUTION_NEAR_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_NEAR_INL_H
#endif

#include <algorithm>
#include <cmath>

#include "cpu/convolution/influence-inl.h"
#include "cpu/tuning.hpp"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

/// No longer edge is within the extent of a kernel point. The margin covers rounding.
HWY_INLINE Floats squared_span(float farthest_squared, float extent) {
  const float span = std::sqrt(farthest_squared) + extent;
  return hn::Set(floats, span * span * 1.001F);
}

/// For a rigid kernel with linear influence. Where few edges would go, all stay.
HWY_NOINLINE inline Edges near_edges(const Edges edges, View<const float> kernel_points, float extent,
                                     const ConvolutionScratch& scratch) {
  float farthest = 0;
  for (int64_t k = 0; k < kernel_points.rows; ++k) {
    const float* point = kernel_points.row(k);
    farthest = std::max(farthest, point[0] * point[0] + point[1] * point[1] + point[2] * point[2]);
  }
  const Floats limit = squared_span(farthest, extent);
  const auto within = [&](int64_t i) HWY_ATTR { return hn::Lt(edges.load(i).squared_length(), limit); };
  const int64_t sampled = std::min(edges.size, tuning::sampled_edges);
  int64_t kept = 0;
  for (int64_t i = 0; i < sampled; i += lanes) kept += static_cast<int64_t>(hn::CountTrue(floats, within(i)));
  if (4 * kept >= 3 * sampled) return edges;

  Edges near = no_edges_of(edges, scratch);
  for (int64_t i = 0; i < edges.size; i += lanes) append_edges(edges, i, within(i), near);
  near.close();
  return near;
}

inline void move_kernels(View<const float> kernel_points, View<const float> offsets, float extent,
                         float* HWY_RESTRICT out) {
  const int64_t count = kernel_points.rows;
  const int64_t width = round_up(count, lanes);
  const bool modulated = is_modulated(offsets, kernel_points);
  for (int64_t row = 0; row < offsets.rows; ++row, out += moved_parts * width) {
    const float* moves = offsets.row(row);
    for (int64_t part = 1; part <= moved_parts; ++part)
      hn::StoreU(hn::Set(floats, INFINITY), floats, out + part * width - lanes);
    for (int64_t k = 0; k < count; ++k) {
      for (int axis = 0; axis < 3; ++axis)
        out[axis * width + k] = kernel_points(k, axis) + moves[3 * k + axis] * extent;
    }
    if (modulated) std::copy_n(moves + 3 * count, count, out + 3 * width);
  }
  // A loop of its own, so that the loads need not wait for the small stores.
  for (int64_t row = 0; modulated && row < offsets.rows; ++row) {
    float* modulations = out - (row * moved_parts + 1) * width;
    for (int64_t k = 0; k < width; k += lanes) {
      const Floats half = sigmoid(hn::LoadU(floats, modulations + k));
      hn::StoreU(hn::Add(half, half), floats, modulations + k);
    }
  }
}

/// Moves the kernels of a tile's queries, into the scratch.
inline KernelPoints moved_points(const KernelGeometry& geometry, View<const float> offsets, const Tile& tile,
                                 const ConvolutionScratch& scratch) {
  move_kernels(geometry.kernel_points, rows_of(offsets, tile.first_row, tile.first_row + tile.rows),
               geometry.extent, scratch.deformed);
  const int64_t width = round_up(geometry.kernel_points.rows, lanes);
  return {scratch.deformed, geometry.kernel_points.rows, 1, width, moved_parts * width};
}

/// For moved kernels: each query's edges fill whole vectors. A linear influence ends at the extent by itself,
/// so a rough test will do for it.
HWY_NOINLINE inline Edges near_edges_by_query(const Edges edges, int64_t rows, const KernelPoints kernel,
                                              float extent, bool roughly, const ConvolutionScratch& scratch) {
  const Floats infinity = hn::Set(floats, INFINITY);
  Edges near = no_edges_of(edges, scratch);
  for (int64_t row = 0; row < rows; ++row) {
    const float* points = kernel.data + row * kernel.row_stride;
    Floats limit = hn::Set(floats, extent * extent);
    if (roughly) {
      Floats farthest = hn::Zero(floats);
      for (int64_t k = 0; k < kernel.count; k += lanes) {
        const Floats lengths = load_points(points + k, kernel.axis_stride).squared_length();
        farthest = hn::Max(farthest, hn::IfThenElseZero(hn::Lt(lengths, infinity), lengths));
      }
      limit = squared_span(hn::GetLane(hn::MaxOfLanes(floats, farthest)), extent);
    }
    const int64_t end = edges.row_ends[row];
    for (int64_t i = edges.row_begin(row); i < end; i += lanes) {
      const Points offsets = edges.load(i);
      Floats minimum = roughly ? offsets.squared_length() : infinity;
      for (int64_t k = 0; !roughly && k < kernel.count; ++k)
        minimum =
            hn::Min(offsets.minus(repeat_point(points + k, kernel.axis_stride)).squared_length(), minimum);
      const auto in_row = hn::FirstN(floats, static_cast<size_t>(std::min(end - i, lanes)));
      append_edges(edges, i, hn::And(in_row, hn::Lt(minimum, limit)), near);
    }
    near.close();
    near.size = round_up(near.size, lanes);
  }
  return near;
}

/// For a reversed deformable table, where each edge has its own kernel. Each edge that stays gets a row of
/// squared distances in the scratch, infinite for a kernel point that it does not count for.
HWY_NOINLINE inline Edges measure_edges(const Edges edges, const ConvolutionJob& job,
                                        const ConvolutionScratch& scratch) {
  const View<const float> moved = job.moved;
  const int64_t width = moved.cols / moved_parts;
  const Floats limit = hn::Set(floats, job.convolution.geometry.extent * job.convolution.geometry.extent);
  const bool closest_only = job.convolution.aggregation == Aggregation::closest;
  Edges near = no_edges_of(edges, scratch);
  for (int64_t i = 0; i < edges.size; ++i) {
    const Points back = edges.repeat(i);
    const Points offset{hn::Neg(back.x), hn::Neg(back.y), hn::Neg(back.z)};
    const float* points = moved.row(edges.supports[i]);
    float* distances = scratch.deformed + near.size * width;
    Floats minimum = hn::Set(floats, INFINITY);
    for (int64_t k = 0; k < width; k += lanes) {
      const Floats squares = offset.minus(load_points(points + k, width)).squared_length();
      hn::Store(squares, floats, distances + k);
      minimum = hn::Min(squares, minimum);
    }
    const bool stays = !hn::AllFalse(floats, hn::Lt(minimum, limit));
    if (closest_only && stays) {
      const float smallest = hn::GetLane(hn::MinOfLanes(floats, minimum));
      const int64_t closest = std::find(distances, distances + width - 1, smallest) - distances;
      std::fill_n(distances, width, INFINITY);
      distances[closest] = smallest;
    }
    near.tags[near.size] = edges.tags[i];
    near.size += stays;
  }
  return near;
}

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
