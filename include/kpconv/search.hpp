#pragma once

/// Nearest neighbours, radius search without a cap, an index for repeated searches, and farthest-point
/// sampling. The shapes, errors and thread rules of <kpconv/operators.hpp> hold, and its `radius_search` has
/// a cap.
///
/// Every result is exact for the squared distance `(dx² + dy²) + dz²` in float, and ties go to the lower
/// index. A point that is not finite has no neighbours, is nobody's, and is never sampled.

#include <cstdint>
#include <memory>

#include <kpconv/array.hpp>
#include <kpconv/context.hpp>
#include <kpconv/export.hpp>
#include <kpconv/operators.hpp>

namespace kpconv {

/// For each query, the `k` nearest supports at any distance, nearest first. Returns `[M, k]`, padded where
/// the cloud has fewer.
KPCONV_API Array<std::int32_t> knn_search(Context& context, View<const float> queries,
                                          View<const float> supports, std::int64_t k,
                                          const SearchOptions& options = {});

/// The same into `out`, `[M, k]`.
KPCONV_API void knn_search(Context& context, View<const float> queries, View<const float> supports,
                           const SearchOptions& options, View<std::int32_t> out);

/// For each query, all supports with `|s - q|² < radius²`, nearest first. Returns `[M, longest row]`, with
/// one column at least. Waits for the device.
KPCONV_API Array<std::int32_t> radius_search_padded(Context& context, View<const float> queries,
                                                    View<const float> supports, double radius,
                                                    const SearchOptions& options = {});

/// Rows of different lengths: query i's neighbours are `indices[offsets[i]]` up to `indices[offsets[i + 1]]`.
struct RaggedNeighbors {
  Array<std::int64_t> offsets;  ///< `[M + 1, 1]`, from 0.
  Array<std::int32_t> indices;  ///< `[offsets[M], 1]`
};

/// The order within a ragged row.
enum class NeighborOrder {
  nearest_first,
  unsorted,  ///< Quicker. It repeats on one device, but differs between devices.
};

/// The same neighbours without padding. Waits for the device.
KPCONV_API RaggedNeighbors radius_search_ragged(Context& context, View<const float> queries,
                                                View<const float> supports, double radius,
                                                const SearchOptions& options = {},
                                                NeighborOrder order = NeighborOrder::nearest_first);

/// The supports' batch, and the searches to prepare for.
struct IndexOptions {
  Lengths lengths;
  /// The widest radius that will be searched; much narrower ones are slower than they need be. 0 allows only
  /// `knn_search`.
  double radius = 0;
};

namespace detail {
struct IndexState;
}

/// A copy of some supports on a context's device, prepared for any number of searches. They give what the
/// functions of the same names give, and throw `invalid_argument` for another context than the one that made
/// the index, or for a wider radius than its own. It may outlive its context, and moves but does not copy.
class KPCONV_API SearchIndex {
 public:
  /// Copies and sorts `supports`, `[N, 3]`.
  SearchIndex(Context& context, View<const float> supports, const IndexOptions& options = {});
  SearchIndex(SearchIndex&& other) noexcept;
  SearchIndex& operator=(SearchIndex&& other) noexcept;
  ~SearchIndex();

  /// The `k` nearest supports of each query, `[M, k]`.
  Array<std::int32_t> knn_search(Context& context, View<const float> queries, std::int64_t k,
                                 const Lengths& query_lengths = {}) const;
  /// The same into `out`.
  void knn_search(Context& context, View<const float> queries, const Lengths& query_lengths,
                  View<std::int32_t> out) const;

  /// The nearest supports within the radius, `[M, max_neighbors]`.
  Array<std::int32_t> radius_search(Context& context, View<const float> queries, double radius,
                                    std::int64_t max_neighbors, const Lengths& query_lengths = {}) const;
  /// The same into `out`.
  void radius_search(Context& context, View<const float> queries, double radius, const Lengths& query_lengths,
                     View<std::int32_t> out) const;

  /// All supports within the radius, `[M, longest row]`.
  Array<std::int32_t> radius_search_padded(Context& context, View<const float> queries, double radius,
                                           const Lengths& query_lengths = {}) const;
  /// The same without padding.
  RaggedNeighbors radius_search_ragged(Context& context, View<const float> queries, double radius,
                                       const Lengths& query_lengths = {},
                                       NeighborOrder order = NeighborOrder::nearest_first) const;

 private:
  std::unique_ptr<detail::IndexState> state_;
};

/// The batch, and where sampling starts.
struct FarthestPointOptions {
  Lengths lengths;
  /// Each cloud's first sample, counted within that cloud. Empty means 0 for all. Where that point is not
  /// finite, the first one that is takes its place.
  Lengths starts;
};

/// Takes `count` points of each cloud, each the farthest from all taken before it, and none twice. Returns
/// their rows among the stacked points in that order, `[B * count, 1]`, with -1 where a cloud runs out.
KPCONV_API Array<std::int32_t> farthest_point_sample(Context& context, View<const float> points,
                                                     std::int64_t count,
                                                     const FarthestPointOptions& options = {});

/// Takes `counts[b]` points of cloud b. `out` is `[Σ counts, 1]`.
KPCONV_API void farthest_point_sample(Context& context, View<const float> points, const Lengths& counts,
                                      const FarthestPointOptions& options, View<std::int32_t> out);

}  // namespace kpconv
