#pragma once

/// The other convolutions of the family, the gradients of all of them, and kernel points for new layers.
///
/// The shapes, errors and thread rules are those of <kpconv/operators.hpp>. A backward call takes the
/// arguments of its forward call, then `gradient`, which is the loss's gradient by that call's result. It
/// overwrites each gradient whose view is present, and does no work for the others. Positions have no
/// gradients. A backward call that gives the features' gradient needs a table of fewer than 2³¹ entries.

#include <cstdint>
#include <vector>

#include <kpconv/layers.hpp>

namespace kpconv {

/// Which kernel points keep their place while the others spread.
enum class FixedPoints {
  center,     ///< The first is the origin.
  none,       ///< All move.
  verticals,  ///< The first is the origin, and the next two lie above and below it. Needs 3 points or more.
};

/// How a layout of kernel points is varied from layer to layer.
struct KernelPointOptions {
  std::uint64_t seed = 0;  ///< Decides the noise and the turn. The layout before those is the same for all.
  double noise = 0.01;     ///< The standard deviation added to every coordinate, in radii.
  bool turn = true;        ///< Whether to turn the layout about z by a random angle.
  FixedPoints fixed = FixedPoints::center;
};

/// Spreads `count` points by mutual repulsion, so that those off the centre lie on average at 0.66 of the
/// search radius. Returns `[count, 3]` on the host, with the same bits on every machine. The time grows with
/// the square of the count, which must be from 1 to 65,536.
KPCONV_API Array<float> make_kernel_points(std::int64_t count, double radius,
                                           const KernelPointOptions& options = {});

/// The same for KPConvD and KPConvX, with the points on concentric shells. The first shell is the centre, as
/// in `{1, 14, 28}`. Of n shells, shell s has the radius `2 s / (2 n - 1) * radius`. The centre is always
/// fixed; `verticals` also puts two points of the next shell on the z axis.
KPCONV_API Array<float> make_shell_kernel_points(const std::vector<std::int64_t>& shell_sizes, double radius,
                                                 const KernelPointOptions& options = {});

/// The gradients of `convolve`, given `gradient [M, Cout]`. None flows through the counts of
/// `count_normalized`.
KPCONV_API void convolve_backward(Context& context, View<const float> queries, View<const float> supports,
                                  View<const std::int32_t> table, View<const float> features,
                                  View<const float> kernel_points, View<const float> weights, double extent,
                                  const ConvolveOptions& options, View<const float> gradient,
                                  const LayerGradients& out);

/// `convolve` with kernel points that each query moves by `offsets * extent`. Returns `[M, Cout]`.
///
/// `offsets` is `[M, 3K]`, with each row read as `[K, 3]`, and usually comes from a `convolve` with a bias.
/// With `[M, 4K]` the layer is modulated: `2 sigmoid(·)` of the last K columns scales each kernel point's
/// sum. A neighbour that is within the extent of no moved point is dropped. `count_normalized` is refused.
KPCONV_API Array<float> convolve_deformable(Context& context, View<const float> queries,
                                            View<const float> supports, View<const std::int32_t> table,
                                            View<const float> features, View<const float> kernel_points,
                                            View<const float> weights, View<const float> offsets,
                                            double extent, const ConvolveOptions& options = {});
/// The same into `out`, `[M, Cout]`.
KPCONV_API void convolve_deformable(Context& context, View<const float> queries, View<const float> supports,
                                    View<const std::int32_t> table, View<const float> features,
                                    View<const float> kernel_points, View<const float> weights,
                                    View<const float> offsets, double extent, const ConvolveOptions& options,
                                    View<float> out);

/// Each has the shape of its argument, and is optional.
struct DeformableGradients {
  View<float> features;  ///< With the offsets held constant.
  View<float> weights;
  View<float> bias;
  View<float> offsets;  ///< The derivative of a distance at 0 is taken as 0.
};

/// The gradients of `convolve_deformable`, given `gradient [M, Cout]`.
KPCONV_API void convolve_deformable_backward(Context& context, View<const float> queries,
                                             View<const float> supports, View<const std::int32_t> table,
                                             View<const float> features, View<const float> kernel_points,
                                             View<const float> weights, View<const float> offsets,
                                             double extent, const ConvolveOptions& options,
                                             View<const float> gradient, const DeformableGradients& out);

/// The regulariser of a deformable convolution is `2 fit + repulse`. This writes `fit` and `repulse` to
/// `terms`, `[1, 2]`, and the regulariser's gradient to `offset_gradient` if that is present.
///
/// Both are means over queries and moved kernel points, with distances in extents. `fit` is the squared
/// distance to the row's nearest neighbour, and leaves out empty rows. `repulse` sums
/// `min(0, distance - repulse_extent)²` over the other kernel points, which the gradient holds constant.
KPCONV_API void deformation_loss(Context& context, View<const float> queries, View<const float> supports,
                                 View<const std::int32_t> table, View<const float> kernel_points,
                                 View<const float> offsets, double extent, double repulse_extent,
                                 View<float> terms, View<float> offset_gradient = {});

/// The defaults are KPConvD.
struct DepthwiseOptions {
  Influence influence = Influence::linear;
  /// Makes it KPConvX. `[M, K * P]` before the sigmoid, where P divides C: each term is also scaled by
  /// `sigmoid(attention[i, k * P + c / (C / P)])`. Optional.
  View<const float> attention;
  View<const float> bias;  ///< As in `ConvolveOptions`.
};

/// KPConvD: `y[i, c] = Σ_{j in table[i]} h * weights[k, c] * x[j, c]`, where k is the kernel point nearest to
/// that neighbour, the lowest on a tie, and h is its influence. `weights` is `[K, C]`. Returns `[M, C]`.
KPCONV_API Array<float> convolve_depthwise(Context& context, View<const float> queries,
                                           View<const float> supports, View<const std::int32_t> table,
                                           View<const float> features, View<const float> kernel_points,
                                           View<const float> weights, double extent,
                                           const DepthwiseOptions& options = {});
/// The same into `out`, `[M, C]`.
KPCONV_API void convolve_depthwise(Context& context, View<const float> queries, View<const float> supports,
                                   View<const std::int32_t> table, View<const float> features,
                                   View<const float> kernel_points, View<const float> weights, double extent,
                                   const DepthwiseOptions& options, View<float> out);

/// Each has the shape of its argument, and is optional.
struct DepthwiseGradients {
  View<float> features;  ///< With the attention held constant.
  View<float> weights;
  View<float> bias;
  View<float> attention;  ///< Refused for a layer that has none.
};

/// The gradients of `convolve_depthwise`, given `gradient [M, C]`.
KPCONV_API void convolve_depthwise_backward(Context& context, View<const float> queries,
                                            View<const float> supports, View<const std::int32_t> table,
                                            View<const float> features, View<const float> kernel_points,
                                            View<const float> weights, double extent,
                                            const DepthwiseOptions& options, View<const float> gradient,
                                            const DepthwiseGradients& out);

}  // namespace kpconv
