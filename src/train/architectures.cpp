#include "train/architectures.hpp"

#include <algorithm>
#include <cmath>

#include <kpconv/convolutions.hpp>
#include <kpconv/graph.hpp>

#include "core/random.hpp"
#include "core/views.hpp"

namespace kpconv {
namespace {

// Lengths are in cells of the level.
constexpr int64_t kernel_size = 15;
constexpr double rigid_radius = 2.5;
constexpr double deformable_radius = 5;
constexpr double rigid_extent = 1.2;
constexpr int deformable_levels = 2;
constexpr double depthwise_radius = 2.1;
constexpr double depthwise_widening = 1.41;
constexpr int64_t depthwise_expansion = 4;
constexpr int64_t attention_groups = 8;

/// A residual branch starts weak, so that a deep network learns as quickly as a shallow one.
constexpr float branch_weight = 0.2F;

/// The heights of the layers above a point, and of those below it. Grass stands a third of a cell above the
/// ground, which the usual kernel hardly notices.
constexpr std::array layer_heights{0.1, 0.2, 0.33, 0.5, 0.8, 1.2, 1.8};

/// The terrain network's input is subsampled this much finer than its first level's kernels suggest, so that
/// fewer cells mix grass with ground.
constexpr double terrain_refinement = 1.25;

bool is_refined(Architecture architecture) {
  return architecture == Architecture::terrain || architecture == Architecture::airborne;
}

bool is_depthwise(Architecture architecture) {
  return architecture == Architecture::kpconvd || architecture == Architecture::kpconvx;
}

std::vector<float> random_weights(int64_t inputs, int64_t outputs, Random& random) {
  std::vector<float> weights(inputs * outputs);
  const double reach = 1 / std::sqrt(static_cast<double>(inputs));
  for (float& weight : weights) weight = static_cast<float>(reach * (2 * random.uniform() - 1));
  return weights;
}

class Builder {
 public:
  Builder(const GraphOptions& graph, const TrainingOptions& options)
      : graph_(graph), cells_(graph.cells), options_(options), random_(options.seed) {
    if (is_refined(options.architecture)) cells_[0] *= terrain_refinement;
    const Value input{Graph::input, std::ssize(graph.features)};
    const bool depthwise = is_depthwise(options.architecture);
    const Value last = depthwise ? depthwise_network(input) : residual_network(input);
    bias(linear(unary(last, options.width), std::ssize(graph.classes)));
  }

  Model model() const { return graph_.model(); }

 private:
  struct Value {
    Graph::Layer layer;
    int64_t channels = 0;
  };

  Value linear(const Value& x, int64_t outputs) {
    const std::vector<float> weights = random_weights(x.channels, outputs, random_);
    return {graph_.linear(x.layer, view_of(weights, outputs)), outputs};
  }
  Value bias(const Value& x) {
    const std::vector<float> zeros(x.channels);
    return {graph_.bias(x.layer, view_of(zeros)), x.channels};
  }
  Value norm(const Value& x, float weight = 1) {
    const std::vector<float> weights(x.channels, weight);
    const std::vector<float> zeros(x.channels);
    const std::vector<float> ones(x.channels, 1);
    return {graph_.batch_norm(x.layer, {view_of(weights), view_of(zeros), view_of(zeros), view_of(ones)}),
            x.channels};
  }
  Value act(const Value& x) { return {graph_.leaky_relu(x.layer), x.channels}; }
  Value unary(const Value& x, int64_t outputs) { return act(norm(linear(x, outputs))); }

  Value close_block(const Value& branch, const Value& shortcut, int64_t outputs) {
    const Value weak = norm(linear(branch, outputs), branch_weight);
    const Value other = shortcut.channels == outputs ? shortcut : norm(linear(shortcut, outputs));
    return act({graph_.add(weak.layer, other.layer), outputs});
  }

  Value join(const Graph::Layer& upsampled, const Value& coarse, const Value& skip, int64_t outputs) {
    return unary({graph_.concat(upsampled, skip.layer), coarse.channels + skip.channels}, outputs);
  }

  bool deforms(int level) const {
    return options_.architecture == Architecture::deformable && level >= options_.levels - deformable_levels;
  }

  GraphConvolution geometry(int level, bool strided) const {
    return {.neighborhood = {(deforms(level) ? deformable_radius : rigid_radius) * cells_[level]},
            .extent = rigid_extent * cells_[level],
            .strided = strided};
  }

  Value convolve(const Value& x, int level, bool strided, int64_t outputs) {
    const Array<float> points =
        make_kernel_points(kernel_size, rigid_radius * cells_[level], {random_.next()});
    const std::vector<float> weights = random_weights(kernel_size * x.channels, outputs, random_);
    const GraphConvolution around = geometry(level, strided);
    if (!deforms(level))
      return {graph_.convolve(x.layer, points, view_of(weights, outputs), around), outputs};
    const std::vector<float> still(kernel_size * x.channels * 3 * kernel_size);
    const Value offsets =
        bias({graph_.convolve(x.layer, points, view_of(still, 3 * kernel_size), around), 3 * kernel_size});
    return {graph_.convolve_deformable(x.layer, offsets.layer, points, view_of(weights, outputs), around),
            outputs};
  }

  Value bottleneck(const Value& x, int level, bool strided, int64_t outputs) {
    const int64_t inner = outputs / 4;
    const Value branch =
        act(norm(convolve(x.channels == inner ? x : unary(x, inner), level, strided, inner)));
    return close_block(
        branch,
        {strided ? graph_.max_pool(x.layer, geometry(level, true).neighborhood) : x.layer, x.channels},
        outputs);
  }

  /// With kernel points on the z axis, a neighbour's closest one depends on its height alone.
  Value convolve_layers(const Value& x, int64_t outputs, bool count_normalized) {
    std::vector<float> points{0, 0, 0};
    for (const double height : layer_heights) {
      const auto z = static_cast<float>(height * cells_[0]);
      points.insert(points.end(), {0, 0, -z, 0, 0, z});
    }
    const std::vector<float> weights = random_weights(std::ssize(points) / 3 * x.channels, outputs, random_);
    GraphConvolution around = geometry(0, false);
    around.influence = Influence::constant;
    around.aggregation = Aggregation::closest;
    around.count_normalized = count_normalized;
    return {graph_.convolve(x.layer, view_of(points, 3), view_of(weights, outputs), around), outputs};
  }

  Value residual_network(const Value& input) {
    const bool terrain = options_.architecture == Architecture::terrain;
    const bool airborne = options_.architecture == Architecture::airborne;
    Value x = act(norm(convolve(input, 0, false, options_.width / 2)));
    if (terrain) {
      const Value layers = act(norm(convolve_layers(input, options_.width / 2, true)));
      x = unary({graph_.concat(x.layer, layers.layer), x.channels + layers.channels}, options_.width);
    } else if (airborne) {
      // A point's own heights say much, and a sum over its neighbours would blur them.
      x = unary({graph_.concat(x.layer, input.layer), x.channels + input.channels}, options_.width);
    } else {
      x = bottleneck(x, 0, false, options_.width);
    }
    for (int block = 2; block < options_.depth; ++block) x = bottleneck(x, 0, false, options_.width);
    std::vector<Value> skips;
    for (int level = 1; level < options_.levels; ++level) {
      skips.push_back(x);
      x = bottleneck(x, level - 1, true, x.channels);
      for (int block = 0; block < options_.depth; ++block)
        x = bottleneck(x, level, false, std::min(options_.width << level, options_.most_channels));
    }
    for (; !skips.empty(); skips.pop_back()) {
      x = join(graph_.nearest_upsample(x.layer), x, skips.back(), skips.back().channels);
      // Neighbours may copy from different coarse points, which leaves blocks of wrong labels at borders.
      if (airborne && skips.size() == 2) x = bottleneck(x, 1, false, x.channels);
    }
    if (!terrain && !airborne) return x;
    // By now a neighbour knows whether it is ground, so a point can measure its height above that.
    return close_block(act(norm(convolve_layers(unary(x, options_.width / 4), options_.width / 2, false))), x,
                       x.channels);
  }

  Value attention(const Value& x, int64_t kernel_points) {
    const int64_t entries = kernel_points * (x.channels / attention_groups);
    const Value logits = linear(act(bias(linear(x, x.channels))), entries);
    const std::vector<float> ones(entries, 1);
    const std::vector<float> zeros(entries);
    return {graph_.group_norm(logits.layer, static_cast<int>(kernel_points), view_of(ones), view_of(zeros)),
            entries};
  }

  GraphConvolution nearest(int level) const {
    return {.neighborhood = {.nearest = true},
            .extent = depthwise_radius * cells_[level],
            .aggregation = Aggregation::closest};
  }

  Value depthwise_block(const Value& x, int level, View<const float> points, int64_t outputs) {
    // Attention is dear where the points are many, and KPConvX leaves it out there.
    const bool attends =
        options_.architecture == Architecture::kpconvx && (level > 0 || options_.levels == 1);
    const Graph::Layer logits = attends ? attention(x, points.rows).layer : "";
    const std::vector<float> weights = random_weights(points.rows, x.channels, random_);
    const Value mixed{
        graph_.convolve_depthwise(x.layer, logits, points, view_of(weights, x.channels), nearest(level)),
        x.channels};
    return close_block(unary(act(norm(mixed)), depthwise_expansion * x.channels), x, outputs);
  }

  Value depthwise_network(Value x) {
    std::vector<Array<float>> points;
    points.reserve(cells_.size());
    for (const double cell : cells_)
      points.push_back(make_shell_kernel_points({1, 14, 28}, depthwise_radius * cell, {random_.next()}));
    const auto width = [&](int level) {
      const double grown =
          options_.width * std::pow(depthwise_widening, std::min(level, options_.levels - 1));
      return round_up(std::min<int64_t>(std::lround(grown), options_.most_channels), attention_groups);
    };
    const std::vector<float> stem = random_weights(points[0].rows() * x.channels, width(0), random_);
    x = act(norm({graph_.convolve(x.layer, points[0], view_of(stem, width(0)), nearest(0)), width(0)}));
    std::vector<Value> skips;
    for (int level = 0; level < options_.levels; ++level) {
      if (level > 0) x.layer = graph_.cell_pool(skips.emplace_back(x).layer);
      for (int block = 1; block <= options_.depth; ++block) {
        x = depthwise_block(x, level, points[level], width(block == options_.depth ? level + 1 : level));
      }
    }
    for (int level = options_.levels - 2; level >= 0; --level) {
      x = depthwise_block(join(graph_.cell_upsample(x.layer), x, skips[level], width(level)), level,
                          points[level], width(level));
    }
    return x;
  }

  Graph graph_;
  std::vector<double> cells_;
  const TrainingOptions& options_;
  Random random_;
};

}  // namespace

Network new_network(const ModelInfo& model, const TrainingOptions& options) {
  GraphOptions graph{Task::segmentation, {}, options.neighbor_limits, model.features, model.classes,
                     model.input_radius};
  for (int level = 0; level < options.levels; ++level) {
    const bool coarser = level > 0 && is_refined(options.architecture);
    graph.cells.push_back(std::ldexp(model.cell, level) * (coarser ? terrain_refinement : 1));
    if (is_depthwise(options.architecture) && options.neighbor_limits.empty()) {
      graph.neighbor_limits.push_back(std::min(12 + 4 * level, 20));
    }
  }
  return *network_of(Builder(graph, options).model());
}

}  // namespace kpconv
