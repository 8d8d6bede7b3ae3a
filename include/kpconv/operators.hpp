#pragma once

/// The operators. The rules of <kpconv/kpconv.hpp> hold, for errors and threads.
///
/// Points are `[N, 3]` and features `[N, C]`. A batch is several clouds stacked, with their `Lengths`; clouds
/// never see each other. A neighbour table is `[M, H]` and indexes the stacked supports. It is padded with
/// -1; as input, the support count is padding too.
///
/// Each argument may live on the host or on the device. A returned array is on the device if the call's first
/// array is, else on the host. The overloads that take `out` write there instead; `out` must not overlap an
/// input.
///
/// The same input on the same device gives the same bits. Subsampling and search give the same bits on every
/// device. A wrong shape, index or option throws `Error` with `invalid_argument` before anything is written.

#include <cstdint>

#include <kpconv/array.hpp>
#include <kpconv/context.hpp>
#include <kpconv/export.hpp>

namespace kpconv {

/// The batch, and what to subsample beside the points.
struct SubsampleOptions {
  Lengths lengths;
  View<const float> features;       ///< `[N, C]`, averaged. Optional.
  View<const std::int32_t> labels;  ///< `[N, 1]`; the commonest wins, the lowest on a tie. Optional.
};

/// A row for each occupied cell.
template <class Coordinate>
struct Subsampled {
  Array<Coordinate> points;     ///< `[M, 3]`, ordered by cloud, then by cell x, y, z.
  Lengths lengths;              ///< One for each cloud.
  Array<float> features;        ///< `[M, C]`, where features were given.
  Array<std::int32_t> labels;   ///< `[M, 1]`, where labels were given.
  Array<std::int32_t> inverse;  ///< `[N, 1]`: each input point's row, or -1 if a coordinate is not finite.
};

/// Replaces the points of each occupied cell, `floor(p * float(1 / cell))`, by their mean.
KPCONV_API Subsampled<float> grid_subsample(Context& context, View<const float> points, double cell,
                                            const SubsampleOptions& options = {});

/// The same for map coordinates, in host memory. Cells and means are computed in double.
KPCONV_API Subsampled<double> grid_subsample(Context& context, View<const double> points, double cell,
                                             const SubsampleOptions& options = {});

/// The two batches, which must hold equally many clouds.
struct SearchOptions {
  Lengths query_lengths;
  Lengths support_lengths;
};

/// For each query, the `max_neighbors` nearest supports with `|s - q|² < radius²`: nearest first, ties to the
/// lower index. Returns `[M, max_neighbors]`. A point that is not finite has no neighbours and is nobody's.
KPCONV_API Array<std::int32_t> radius_search(Context& context, View<const float> queries,
                                             View<const float> supports, double radius,
                                             std::int64_t max_neighbors, const SearchOptions& options = {});

/// The same into `out`, `[M, max_neighbors]`.
KPCONV_API void radius_search(Context& context, View<const float> queries, View<const float> supports,
                              double radius, const SearchOptions& options, View<std::int32_t> out);

/// How a neighbour at distance `d` from a kernel point counts for it.
enum class Influence {
  linear,    ///< `max(0, 1 - d / extent)`
  gaussian,  ///< `exp(-d² / (2 (0.3 extent)² + 1e-9))`
  constant,  ///< 1
};

/// Which kernel points a neighbour counts for.
enum class Aggregation {
  sum,      ///< A neighbour counts for every kernel point.
  closest,  ///< A neighbour counts for its nearest kernel point only, the lowest on a tie.
};

/// The defaults are KPConv's usual layer.
struct ConvolveOptions {
  Influence influence = Influence::linear;
  Aggregation aggregation = Aggregation::sum;
  /// Divides each row by the number of its neighbours whose features sum to more than 0, or by 1 if none do.
  bool count_normalized = false;
  View<const float> bias;  ///< `Cout` values in one row or one dense column, added last. Optional.
};

/// Rigid kernel point convolution: `y[i] = Σ_k (Σ_{j in table[i]} h(|s[j] - q[i] - p[k]|) x[j]) W[k]`.
///
/// `features` is `[N, Cin]`, `kernel_points` is `[K, 3]`, and `weights` is `[K, Cin, Cout]` viewed as
/// `[K * Cin, Cout]`. Returns `[M, Cout]`. A table from a batch keeps its clouds apart, so no lengths are
/// needed.
KPCONV_API Array<float> convolve(Context& context, View<const float> queries, View<const float> supports,
                                 View<const std::int32_t> table, View<const float> features,
                                 View<const float> kernel_points, View<const float> weights, double extent,
                                 const ConvolveOptions& options = {});
/// The same into `out`, `[M, Cout]`.
KPCONV_API void convolve(Context& context, View<const float> queries, View<const float> supports,
                         View<const std::int32_t> table, View<const float> features,
                         View<const float> kernel_points, View<const float> weights, double extent,
                         const ConvolveOptions& options, View<float> out);

/// What padding means to `max_pool`.
enum class Padding {
  zero,     ///< A feature of 0, as in KPConv-PyTorch.
  ignored,  ///< Nothing: the true maximum. An empty row still gives 0.
};

/// Each channel's maximum over each row of the table. Returns `[M, C]`.
KPCONV_API Array<float> max_pool(Context& context, View<const float> features, View<const std::int32_t> table,
                                 Padding padding = Padding::zero);
/// The same into `out`, `[M, C]`.
KPCONV_API void max_pool(Context& context, View<const float> features, View<const std::int32_t> table,
                         Padding padding, View<float> out);

/// Copies the features that the first column of the table names, or zeros for padding. A `radius_search` from
/// the fine points to the coarse ones, with a cap of 1, gives that table. Returns `[M, C]`.
KPCONV_API Array<float> nearest_upsample(Context& context, View<const float> features,
                                         View<const std::int32_t> table);
/// The same into `out`, `[M, C]`.
KPCONV_API void nearest_upsample(Context& context, View<const float> features, View<const std::int32_t> table,
                                 View<float> out);

/// `features * weights + bias`, with `weights [Cin, Cout]` and an optional bias as in `ConvolveOptions`.
/// Returns `[N, Cout]`.
KPCONV_API Array<float> linear(Context& context, View<const float> features, View<const float> weights,
                               View<const float> bias = {});
/// The same into `out`, `[N, Cout]`.
KPCONV_API void linear(Context& context, View<const float> features, View<const float> weights,
                       View<const float> bias, View<float> out);

/// The mean of each cloud's features, or zeros for an empty cloud. Returns `[B, C]`.
KPCONV_API Array<float> global_average(Context& context, View<const float> features,
                                       const Lengths& lengths = {});
/// The same into `out`, `[B, C]`.
KPCONV_API void global_average(Context& context, View<const float> features, const Lengths& lengths,
                               View<float> out);

}  // namespace kpconv
