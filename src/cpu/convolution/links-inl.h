/// The sparse way through a tile. For one kernel point at a time: keep the edges within its reach, and sum
/// their features query by query. Only the queries that got any need that kernel point's weights.

#if defined(KPCONV_CPU_CONVOLUTION_LINKS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef KPCONV_CPU_CONVOLUTION_LINKS_INL_H
#undef KPCONV_CPU_CONVOLUTION_LINKS_INL_H
#else
#define KPCONV_CPU_CONVOLUTION_LINKS_INL_H
#endif

#include <algorithm>
#include <cmath>

#include "cpu/convolution/near-inl.h"

HWY_BEFORE_NAMESPACE();
namespace kpconv::cpu::HWY_NAMESPACE {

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

template <class Vector, class T>
HWY_INLINE void store_half(Vector values, T* to) {
  hn::StoreU(hn::LowerHalf(values), hn::Half<hn::DFromV<Vector>>(), to);
}

template <bool ClosestOnly, bool Moved>
HWY_NOINLINE int64_t find_links(const Edges edges, const KernelPoints kernel, int32_t kernel_point,
                                float squared_reach, float* HWY_RESTRICT weights,
                                int32_t* HWY_RESTRICT tags) {
  Points center = repeat_point(kernel.data + kernel_point * kernel.point_stride, kernel.axis_stride);
  const Floats reach = hn::Set(floats, squared_reach);
  int64_t size = 0;
#pragma GCC unroll 2
  for (int64_t i = 0; i < edges.size; i += lanes) {
    if constexpr (Moved) center = repeat_point(kernel.of_edge(edges, i) + kernel_point, kernel.axis_stride);
    const Floats distances = edges.load(i).minus(center).squared_length();
    auto linked = hn::Lt(distances, reach);
    if constexpr (ClosestOnly) {
      const auto closest = hn::Eq(hn::Load(ints, edges.closest + i), hn::Set(ints, kernel_point));
      linked = hn::And(linked, hn::RebindMask(floats, closest));
    }
    const Selection selection(linked);
    const Ints edge_tags = hn::Load(ints, edges.tags + i);
    // A whole vector of 16 nearly always straddles two cache lines, which costs more than all the rest.
    if (lanes == 16 && HWY_LIKELY(selection.size() <= lanes / 2)) {
      store_half(selection.of(distances), weights + size);
      store_half(hn::BitCast(ints, selection.of(hn::BitCast(floats, edge_tags))), tags + size);
    } else {
      store_selected(selection, distances, weights + size);
      store_selected(selection, edge_tags, tags + size);
    }
    size += selection.size();
  }
  return size;
}

/// The same among measured edges, from one column of their distances.
HWY_NOINLINE inline int64_t pick_links(const Edges edges, const float* distances, int64_t stride,
                                       float squared_reach, float* HWY_RESTRICT weights,
                                       int32_t* HWY_RESTRICT tags) {
  int64_t size = 0;
  for (int64_t i = 0; i < edges.size; ++i, distances += stride) {
    weights[size] = *distances;
    tags[size] = edges.tags[i];
    size += *distances < squared_reach;
  }
  return size;
}

/// Turns distances into influences, finds where each query's links begin, and counts the queries.
HWY_NOINLINE inline int64_t weigh_links(const Links links, int index_bits, const InfluenceCurve curve) {
  links.tags[-1] = -1;
  hn::StoreU(hn::Set(ints, links.tags[links.size - 1]), ints, links.tags + links.size);
  hn::StoreU(hn::Zero(floats), floats, links.weights + links.size);
  int64_t query_count = 0;
  for (int64_t i = 0; i < links.size; i += lanes) {
    hn::Store(curve.at(hn::Load(floats, links.weights + i)), floats, links.weights + i);
    const Ints queries = hn::ShiftRightSame(hn::Load(ints, links.tags + i), index_bits);
    const auto same = hn::Eq(queries, hn::ShiftRightSame(hn::LoadU(ints, links.tags + i - 1), index_bits));
    hn::Store(hn::VecFromMask(ints, same), ints, links.continues + i);
    const Selection fresh(hn::RebindMask(floats, hn::Not(same)));
    store_selected(fresh, queries, links.queries + query_count);
    query_count += fresh.size();
  }
  return query_count;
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
  const uint32_t index_mask = edges.index_mask();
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
      const auto values = hn::LoadU(tag, row + v * width);
      if constexpr (lanes == 16 && Vectors <= 2) {
        // So few sums wait on each other, and a masked addition is the shortest wait.
        const auto term = hn::Mul(influence, values);
        running[v] = hn::IfThenElse(hn::MaskFromVec(keep), hn::Add(running[v], term), term);
      } else {
        running[v] = hn::MulAdd(influence, values, hn::And(running[v], keep));
      }
      hn::Store(running[v], tag, sums + place + v * width);
    }
  }
}

inline void sum_features(const Edges& edges, const Links& links, const View<const float>& features,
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

/// Finds the links of one kernel point after another, for a kernel that is rigid or moved.
class LinkFinder {
 public:
  LinkFinder(const ConvolutionJob& job, const Tile& tile, const Edges& edges,
             const ConvolutionScratch& scratch)
      : job_(job),
        scratch_(scratch),
        curve_(job.convolution.geometry.influence, job.convolution.geometry.extent),
        kernel_(shared_points(job.convolution.geometry.kernel_points)),
        near_(edges) {
    const Convolution& convolution = job.convolution;
    const bool linear = convolution.geometry.influence == Influence::linear;
    if (job.moved.present()) {
      kernel_ = {job.moved.data, kernel_.count, 1, job.moved.cols / moved_parts, job.moved.stride};
      near_ = measure_edges(edges, job, scratch);
      return;
    }
    if (convolution.offsets.present()) {
      kernel_ = moved_points(convolution.geometry, convolution.offsets, tile, scratch);
      near_ = near_edges_by_query(edges, tile.rows, kernel_, convolution.geometry.extent, linear, scratch);
    } else if (linear && convolution.geometry.extent > 0) {
      near_ = near_edges(edges, convolution.geometry.kernel_points, convolution.geometry.extent, scratch);
    }
    if (convolution.aggregation == Aggregation::closest)
      find_closest(near_, kernel_, scratch.floats.row(ConvolutionScratch::link_weight));
  }

  const KernelPoints& kernel() const { return kernel_; }
  const InfluenceCurve& curve() const { return curve_; }

  /// The weights include any modulation.
  Links find(int32_t k) const {
    using Scratch = ConvolutionScratch;
    // The tags begin a vector late, to leave room for one before the first.
    Links links{scratch_.floats.row(Scratch::link_weight), scratch_.ints.row(Scratch::link_tag) + lanes,
                scratch_.ints.row(Scratch::link_continues), scratch_.ints.row(Scratch::linked_query)};
    const Convolution& convolution = job_.convolution;
    if (job_.moved.present()) {
      links.size = pick_links(near_, scratch_.deformed + k, kernel_.axis_stride, curve_.squared_reach(),
                              links.weights, links.tags);
    } else {
      const bool closest_only = convolution.aggregation == Aggregation::closest;
      const auto search = convolution.offsets.present()
                              ? (closest_only ? find_links<true, true> : find_links<false, true>)
                              : (closest_only ? find_links<true, false> : find_links<false, false>);
      links.size = search(near_, kernel_, k, curve_.squared_reach(), links.weights, links.tags);
    }
    if (links.size == 0) return links;
    links.query_count = weigh_links(links, near_.index_bits, curve_);
    if (is_modulated(convolution.offsets, convolution.geometry.kernel_points)) modulate(links, k);
    return links;
  }

 private:
  void modulate(const Links& links, int32_t k) const {
    const float* modulations = kernel_.data + 3 * kernel_.axis_stride + k;
    const bool reversed = job_.moved.present();
    for (int64_t i = 0; i < links.size; ++i) {
      const int32_t tag = links.tags[i];
      const int64_t owner = reversed ? near_.supports[tag & near_.index_mask()] : tag >> near_.index_bits;
      links.weights[i] *= modulations[owner * kernel_.row_stride];
    }
  }

  const ConvolutionJob& job_;
  const ConvolutionScratch& scratch_;
  InfluenceCurve curve_;
  KernelPoints kernel_;
  Edges near_;
};

}  // namespace kpconv::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
