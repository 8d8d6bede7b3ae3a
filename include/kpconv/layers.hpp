#pragma once

/// Norms, pooling by cell, and the gradients of these and of the simple layers in <kpconv/operators.hpp>,
/// whose shapes, errors and thread rules hold here too. Every result goes to an array of the caller's, which
/// it overwrites.
///
/// A `_backward` call takes its layer's inputs and `gradient`, the gradient of the layer's result. It needs
/// nothing from the forward call. "`C` values" are one row or one dense column.

#include <cstdint>

#include <kpconv/operators.hpp>

namespace kpconv {

/// Where the gradients of a layer with parameters go. Each has the shape of what it is the gradient of, and
/// one that is absent is not computed.
struct LayerGradients {
  View<float> features;
  View<float> weights;
  View<float> bias;
};

/// A norm gives `(x - mean) / sqrt(variance + epsilon) * weights + bias`, `[N, C]` like its features.
struct NormOptions {
  View<const float> weights;  ///< `C` values. Optional.
  View<const float> bias;     ///< `C` values. Optional.
  double epsilon = 1e-5;      ///< Must be positive.
};

/// Normalises each of `groups` runs of adjacent channels by its mean and biased variance over all rows.
/// `groups` must divide `C`.
KPCONV_API void group_norm(Context& context, View<const float> features, std::int64_t groups,
                           const NormOptions& options, View<float> out);
/// The gradients of `group_norm`, given `gradient [N, C]`. They flow through the moments too.
KPCONV_API void group_norm_backward(Context& context, View<const float> features, std::int64_t groups,
                                    const NormOptions& options, View<const float> gradient,
                                    const LayerGradients& out);

/// Batch norm at inference: `mean` and `variance` are the running ones, `C` values each.
KPCONV_API void batch_norm(Context& context, View<const float> features, View<const float> mean,
                           View<const float> variance, const NormOptions& options, View<float> out);
/// The gradients of `batch_norm`, given `gradient [N, C]`.
KPCONV_API void batch_norm_backward(Context& context, View<const float> features, View<const float> mean,
                                    View<const float> variance, const NormOptions& options,
                                    View<const float> gradient, const LayerGradients& out);

/// What a batch norm keeps for inference. Give both arrays or neither.
struct RunningMoments {
  View<float> mean;       ///< `C` values.
  View<float> variance;   ///< `C` values.
  double momentum = 0.1;  ///< The share of the way that they move toward a batch's, from 0 to 1.
};

/// Batch norm in training: normalises each channel by its mean and biased variance over all rows, and moves
/// `running` toward the mean and the unbiased variance. Fewer than two rows leave it alone.
KPCONV_API void batch_norm_training(Context& context, View<const float> features,
                                    const RunningMoments& running, const NormOptions& options,
                                    View<float> out);
/// The gradients of `batch_norm_training`, given `gradient [N, C]`. They flow through the moments too.
KPCONV_API void batch_norm_training_backward(Context& context, View<const float> features,
                                             const NormOptions& options, View<const float> gradient,
                                             const LayerGradients& out);

/// What `pool_cells` makes of a cell's rows.
enum class CellPooling { max, mean };

/// Each channel's maximum or mean over the rows of each cell, or 0 for a cell with none. `out` is `[M, C]`.
/// `inverse`, `[N, 1]`, holds each row's cell, below M, or -1 for none, as `Subsampled::inverse` does.
/// `nearest_upsample` takes the same array for the way back.
KPCONV_API void pool_cells(Context& context, View<const float> features, View<const std::int32_t> inverse,
                           CellPooling pooling, View<float> out);

/// The gradient of `pool_cells`, from `[M, C]` to `out [N, C]`. That of a maximum goes to the lowest row that
/// holds it.
KPCONV_API void pool_cells_backward(Context& context, View<const float> features,
                                    View<const std::int32_t> inverse, CellPooling pooling,
                                    View<const float> gradient, View<float> out);

/// The gradient of `max_pool`, from `[M, C]` to `out [N, C]`. That of a maximum goes to the lowest support
/// that holds it, and is lost if only padding does. The table must have fewer than 2³¹ entries.
KPCONV_API void max_pool_backward(Context& context, View<const float> features,
                                  View<const std::int32_t> table, Padding padding, View<const float> gradient,
                                  View<float> out);

/// The gradient of `nearest_upsample`, from `[M, C]`. `out` has a row for each of the coarse points that the
/// table indexes.
KPCONV_API void nearest_upsample_backward(Context& context, View<const std::int32_t> table,
                                          View<const float> gradient, View<float> out);

/// The gradients of `linear`, given `gradient [N, Cout]`. The bias's gradient is `Cout` values.
KPCONV_API void linear_backward(Context& context, View<const float> features, View<const float> weights,
                                View<const float> gradient, const LayerGradients& out);

/// The gradient of `global_average`, from `[B, C]` to `out [N, C]`.
KPCONV_API void global_average_backward(Context& context, const Lengths& lengths, View<const float> gradient,
                                        View<float> out);

}  // namespace kpconv
