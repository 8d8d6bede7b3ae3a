#pragma once

/// Models made from your own tensors. The rules of <kpconv/kpconv.hpp> hold.

#include <memory>
#include <string>
#include <vector>

#include <kpconv/array.hpp>
#include <kpconv/export.hpp>
#include <kpconv/model.hpp>
#include <kpconv/operators.hpp>

namespace kpconv {

/// What a graph's model reads and gives, as in `ModelInfo`.
struct GraphOptions {
  Task task = Task::features;
  /// Each level's cell size, increasing. The input is subsampled at the first, and each later level from the
  /// one before.
  std::vector<double> cells;
  std::vector<int> neighbor_limits;  ///< One for each level, or none to have them estimated.
  std::vector<InputFeature> features = {{"1"}};
  std::vector<ClassInfo> classes;  ///< One for each channel of the last layer. A backbone has none.
  double input_radius = 0;         ///< Of the spheres that it is trained on. A backbone may leave it 0.
};

/// Which points of its input's level a row reads: at most that level's neighbour limit, nearest first.
struct Neighborhood {
  double radius = 0;
  bool nearest = false;  ///< Any distance will do, and the radius is not read. It needs known limits.
};

/// The settings of one convolution. Those of `ConvolveOptions` mean the same here.
struct GraphConvolution {
  Neighborhood neighborhood;
  double extent = 0;
  bool strided = false;  ///< The result is one level coarser.
  Influence influence = Influence::linear;
  Aggregation aggregation = Aggregation::sum;  ///< A depthwise convolution always takes the closest.
  bool count_normalized = false;               ///< As in `ConvolveOptions`. Rigid only.
  double repulse_extent = 1.2;                 ///< Deformable only: of the regulariser, in extents.
  double fitting_power = 1;                    ///< Deformable only: the regulariser's weight in training.
};

/// A batch norm as trained. Each view holds a value for each channel, in one row or one column.
struct GraphBatchNorm {
  View<const float> weights;
  View<const float> bias;
  View<const float> running_mean;
  View<const float> running_variance;
  double epsilon = 1e-5;
  double momentum = 0.02;  ///< How far a training step moves the running values.
};

/// Builds a network layer by layer.
///
/// Layers go by name. Each method adds one that reads earlier ones, and returns its name: `name` if that is
/// given, else one that it makes up. Tensors are in host memory and are copied; in the model they are named
/// after their layer and their role, such as "stem.weights". An unknown input, a name that is taken or a
/// malformed view throws `invalid_argument` at once and adds nothing. Widths, levels and settings are checked
/// by `model`.
class KPCONV_API Graph {
 public:
  /// A layer's name.
  using Layer = std::string;

  /// The layer of the input features, at level 0.
  static constexpr const char* input = "input";

  /// A graph with the layer `input` alone.
  explicit Graph(const GraphOptions& options);
  Graph(Graph&&) noexcept;
  Graph& operator=(Graph&&) noexcept;
  ~Graph();

  /// Rigid KPConv. `kernel_points` is `[K, 3]` and `weights` is `[K * Cin, Cout]`.
  Layer convolve(const Layer& x, View<const float> kernel_points, View<const float> weights,
                 const GraphConvolution& options, const std::string& name = {});

  /// Deformable KPConv. `offsets` has a row for each row of the result, and 3K channels that move the kernel
  /// points, in extents. K more modulate them. It is usually a rigid convolution of `x` with a bias.
  Layer convolve_deformable(const Layer& x, const Layer& offsets, View<const float> kernel_points,
                            View<const float> weights, const GraphConvolution& options,
                            const std::string& name = {});

  /// KPConvD, with `weights [K, C]`. It is KPConvX if `attention` is not empty: logits with K * P channels,
  /// where P divides C. Layers with equal kernel points and options share the search for each edge's nearest.
  Layer convolve_depthwise(const Layer& x, const Layer& attention, View<const float> kernel_points,
                           View<const float> weights, const GraphConvolution& options,
                           const std::string& name = {});

  /// `x * weights`, with `weights [Cin, Cout]`.
  Layer linear(const Layer& x, View<const float> weights, const std::string& name = {});

  /// Adds a value to each channel. `values` is one row or one column.
  Layer bias(const Layer& x, View<const float> values, const std::string& name = {});

  /// Normalises each channel by its running values or, in training, by the batch's own.
  Layer batch_norm(const Layer& x, const GraphBatchNorm& norm, const std::string& name = {});

  /// Normalises each of `groups` runs of adjacent channels over all the rows of the batch. `weights` and
  /// `bias` are one row or one column.
  Layer group_norm(const Layer& x, int groups, View<const float> weights, View<const float> bias,
                   double epsilon = 1e-5, const std::string& name = {});

  /// `max(x, negative_slope * x)`, with a slope from 0 to 1.
  Layer leaky_relu(const Layer& x, double negative_slope = 0.1, const std::string& name = {});

  /// The sum of two layers of one level and width.
  Layer add(const Layer& a, const Layer& b, const std::string& name = {});
  /// Two layers of one level, side by side.
  Layer concat(const Layer& a, const Layer& b, const std::string& name = {});

  /// One level coarser: the maximum over a neighbourhood.
  Layer max_pool(const Layer& x, const Neighborhood& neighborhood, Padding padding = Padding::zero,
                 const std::string& name = {});
  /// One level coarser: the maximum over the members of each cell.
  Layer cell_pool(const Layer& x, const std::string& name = {});

  /// One level finer: a copy from the nearest coarse point.
  Layer nearest_upsample(const Layer& x, const std::string& name = {});
  /// One level finer: a copy from each point's own cell.
  Layer cell_upsample(const Layer& x, const std::string& name = {});

  /// The mean of each cloud.
  Layer global_average(const Layer& x, const std::string& name = {});

  /// A model of the layers so far, with `outputs` as its `ModelInfo::outputs`. The last layer gives the
  /// logits or, in a backbone with no `outputs`, is the output. Throws `invalid_argument`, naming the layer
  /// or tensor, if shapes or levels do not fit, a value is not finite, or a layer or level is left unused.
  Model model(const std::vector<Layer>& outputs = {}) const;

 private:
  std::unique_ptr<detail::Network> network_;
};

}  // namespace kpconv
