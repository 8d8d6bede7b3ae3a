#include "properties/random_model.hpp"

namespace kpconv::test {
namespace {

class RandomNetwork {
 public:
  RandomNetwork(Dice& dice, const Wishes& wishes)
      : dice_(dice), wishes_(wishes), options_(choose_options()), graph_(options_) {}

  Model model() {
    std::vector<Value> skips{blocks({Graph::input, std::ssize(options_.features), 0})};
    while (skips.size() < options_.cells.size()) skips.push_back(blocks(coarser(skips.back())));
    Value x = skips.back();
    if (options_.task == Task::classification) x.layer = graph_.global_average(x.layer);
    while (options_.task != Task::classification && x.level > 0) {
      const Value& skip = skips[x.level - 1];
      const Graph::Layer finer =
          dice_.one_in(2) ? graph_.nearest_upsample(x.layer) : graph_.cell_upsample(x.layer);
      x = blocks({graph_.concat(finer, skip.layer), x.width + skip.width, skip.level});
    }
    linear(x, std::max<int64_t>(1, std::ssize(options_.classes)));
    return graph_.model();
  }

 private:
  struct Value {
    Graph::Layer layer;
    int64_t width;
    int level;
  };

  GraphOptions choose_options() {
    GraphOptions options{
        .task = wishes_.segmentation ? Task::segmentation : static_cast<Task>(dice_.below(3)),
        .input_radius = 3 + dice_.uniform()};
    for (int level = 0, levels = dice_.from(1, 3); level < levels; ++level) {
      options.cells.push_back(finest_cell * (1 << level));
      options.neighbor_limits.push_back(level > 0 || wishes_.finest_limit == 0 ? dice_.from(1, 20)
                                                                               : wishes_.finest_limit);
    }
    if (dice_.one_in(2)) options.features.push_back({"x", 1e-7 * dice_.uniform(), dice_.uniform()});
    for (int index = 0, count = dice_.from(2, 5); options.task != Task::features && index < count; ++index)
      options.classes.push_back({7 * index, dice_.among<std::string>({"", "ground", "Bäume, \"hoch\" \\"})});
    return options;
  }

  Floats weights(int64_t rows, int64_t cols) {
    return dice_.floats(rows, cols, 1 / std::sqrt(static_cast<float>(rows)));
  }
  int64_t some_width() { return dice_.among({1, 2, 6, 16, 20}); }

  Neighborhood neighborhood(int level) {
    return {options_.cells[level] * (2 + dice_.uniform()), dice_.one_in(4)};
  }

  Value linear(const Value& x, int64_t width) {
    return {graph_.linear(x.layer, view(weights(x.width, width))), width, x.level};
  }

  Value convolution(const Value& x, bool strided) {
    const double cell = options_.cells[x.level];
    const Floats kernel = dice_.floats(dice_.among({1, 4, 15}), 3, static_cast<float>(1.5 * cell));
    GraphConvolution options{neighborhood(x.level), cell * (1 + dice_.uniform()), strided};
    const auto rigid = [&](int64_t width) {
      return graph_.convolve(x.layer, view(kernel), view(weights(kernel.rows() * x.width, width)), options);
    };
    Value y{{}, some_width(), x.level + (strided ? 1 : 0)};
    if (dice_.one_in(4)) {
      // With another influence or aggregation, the rounding of an offset could make the result jump.
      const Graph::Layer offsets = rigid(dice_.from(3, 4) * kernel.rows());
      options.repulse_extent = dice_.uniform();
      y.layer = graph_.convolve_deformable(x.layer, offsets, view(kernel),
                                           view(weights(kernel.rows() * x.width, y.width)), options);
      return y;
    }
    options.influence = static_cast<Influence>(dice_.below(3));
    if (dice_.one_in(3)) {
      const Graph::Layer attention = !strided && dice_.one_in(2) ? linear(x, kernel.rows()).layer : "";
      y.layer = graph_.convolve_depthwise(x.layer, attention, view(kernel),
                                          view(weights(kernel.rows(), y.width = x.width)), options);
      return y;
    }
    options.aggregation = static_cast<Aggregation>(dice_.below(2));
    options.count_normalized = dice_.one_in(4);
    y.layer = rigid(y.width);
    return y;
  }

  Value coarser(const Value& x) {
    if (dice_.one_in(2)) return convolution(x, true);
    const auto padding = static_cast<Padding>(dice_.below(2));
    return {dice_.one_in(2) ? graph_.cell_pool(x.layer)
                            : graph_.max_pool(x.layer, neighborhood(x.level), padding),
            x.width, x.level + 1};
  }

  /// Each layer reads the one before it, and a sum also any earlier one.
  Value blocks(Value x) {
    std::vector<Value> earlier;
    for (int count = dice_.from(0, 6); count > 0; --count) {
      earlier.push_back(x);
      const Value other = earlier[dice_.below(std::ssize(earlier))];
      const Floats values = dice_.floats(3, x.width);
      const auto row = [&](int index) { return View<const float>(&values(index, 0), 1, x.width); };
      const Floats variances = values.row(0).cwiseAbs();
      switch (dice_.below(wishes_.group_norms ? 8 : 7)) {
        case 0:
        case 1:
          x = convolution(x, false);
          break;
        case 2:
          x = linear(x, some_width());
          break;
        case 3:
          x.layer = graph_.bias(x.layer, row(0));
          break;
        case 4:
          x.layer = graph_.leaky_relu(x.layer, dice_.among({0.0, 0.1, 1.0}));
          break;
        case 5:
          x.layer = graph_.add(x.layer, other.width == x.width ? other.layer : linear(other, x.width).layer);
          break;
        case 6:
          x.layer =
              graph_.batch_norm(x.layer, {row(0), row(1), row(2), view(variances), 0.1, dice_.uniform()});
          break;
        default:
          x.layer = graph_.group_norm(x.layer, x.width % 2 == 0 ? 2 : 1, row(0), row(1), 0.1);
      }
    }
    return x;
  }

  Dice& dice_;
  Wishes wishes_;
  GraphOptions options_;
  Graph graph_;
};

}  // namespace

Model random_model(Dice& dice, const Wishes& wishes) { return RandomNetwork(dice, wishes).model(); }

}  // namespace kpconv::test
