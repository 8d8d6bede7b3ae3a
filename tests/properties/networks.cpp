#include <map>

#include "operators/devices.hpp"
#include "properties/random_model.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

constexpr int max_points = 120;

struct Pass {
  Pass(Dice& dice, const Wishes& wishes)
      : model(random_model(dice, wishes)),
        stack(awkward_stack(dice, max_points)),
        features(dice.floats(stack.points.rows(), std::ssize(model.info().features))) {}

  std::vector<LayerOutput> layers(Context& context, const std::vector<std::string>& names = {}) const {
    return model.compute(context, view(stack.points), view(features), stack.lengths, names);
  }
  Floats result(Context& context) const { return as_eigen(layers(context).back().features); }
  bool classifies() const { return model.info().task == Task::classification; }

  /// Also with every layer read, so that none is fused with another.
  std::vector<LayerOutput> all_layers(Context& context) const {
    std::vector<std::string> names;
    for (const LayerInfo& layer : model.layers()) names.push_back(layer.name);
    return layers(context, names);
  }

  /// Terms may cancel, so rounding is measured against the largest value of any layer.
  void check_same_but_for_rounding(Context& context, const Floats& found, const Floats& expected) const {
    float largest = 0;
    for (const LayerOutput& layer : all_layers(context)) {
      for (const float value : layer.features) largest = std::max(largest, std::abs(value));
    }
    REQUIRE(found.size() == expected.size());
    REQUIRE(found.allFinite());
    if (found.size() > 0) CHECK((found - expected).cwiseAbs().maxCoeff() <= 1e-4 * largest);
  }

  Model model;
  Stack stack;
  Floats features;
};

/// Puts the members of each cell back in the order that they had.
Order keeping_order_in_cells(Order order, const Array<int32_t>& cell_of_point) {
  std::map<int32_t, std::vector<int32_t>> members;
  for (auto row = static_cast<int32_t>(order.size()); row-- > 0;) members[cell_of_point(row)].push_back(row);
  for (int32_t& row : order) {
    if (cell_of_point(row) < 0) continue;
    std::vector<int32_t>& left = members[cell_of_point(row)];
    row = left.back();
    left.pop_back();
  }
  return order;
}

}  // namespace

// Two things follow the order, and either can change which neighbour a row keeps: a tie at the limit, and the
// rounding of a coarse point. So here no row of the input's level overflows, and no cell's members trade
// places.
TEST_CASE("a network follows a permutation, except through ties at a limit and the rounding of means") {
  for_each_seed(30, [](Dice& dice) {
    const Pass pass(dice, {.finest_limit = max_points});
    const Order shuffled = shuffled_order(dice, pass.stack.lengths);
    on_every_backend([&](Context& context) {
      const auto coarse =
          grid_subsample(context, view(pass.stack.points), 2 * finest_cell, {pass.stack.lengths});
      const Order order =
          pass.model.info().levels > 1 ? keeping_order_in_cells(shuffled, coarse.inverse) : shuffled;
      Pass other = pass;
      other.stack.points = reordered(pass.stack.points, order);
      other.features = reordered(pass.features, order);
      const Floats expected = pass.result(context);
      pass.check_same_but_for_rounding(context, other.result(context),
                                       pass.classifies() ? expected : reordered(expected, order));
    });
  });
}

// It sorts the points by cell first, so ties do not matter. The order shows only in the rounding of a cell's
// mean, and in the 255 points whose median height is a tile's origin. So here each cell holds copies of one
// point.
TEST_CASE("segment follows a permutation to the bit, except through the rounding of means") {
  Context context("cpu");
  for_each_seed(30, [&](Dice& dice) {
    const Model model = random_model(dice, {.segmentation = true});
    const int count = dice.from(0, 254);
    const double reach = dice.among({1, 6, 40});
    const double offset = dice.among({0.0, -1024.0, 5e6});
    Doubles points = dice.floats(count, 3).cast<double>();
    for (double& value : std::span(points.data(), points.size()))
      value = dice.one_in(100) ? NAN : offset + finest_cell * std::round(reach * value);
    const Order order = shuffled_order(dice, {count});
    const double tile_size = dice.among({0.0, 4.0});
    const auto results = [&](const Doubles& cloud) {
      Floats probabilities(count, std::ssize(model.info().classes));
      const std::vector<int32_t> codes = model.segment(
          context, view(cloud), {.tile_size = tile_size, .probabilities = output(probabilities)});
      return std::pair(Ints(Eigen::Map<const Ints>(codes.data(), count, 1)), probabilities);
    };
    const auto [codes, probabilities] = results(points);
    const auto [other_codes, other_probabilities] = results(reordered(points, order));
    check_equal(other_codes, reordered(codes, order));
    check_equal(other_probabilities, reordered(probabilities, order));
  });
}

TEST_CASE("a network without group norms gives a batch what it gives its clouds alone") {
  for_each_seed(30, [](Dice& dice) {
    const Pass pass(dice, {.group_norms = false});
    on_every_backend([&](Context& context) {
      const Floats together = pass.result(context);
      for (size_t cloud = 0; cloud < pass.stack.lengths.size(); ++cloud) {
        Pass alone = pass;
        alone.stack = {pass.stack.part(pass.stack.points, cloud)};
        alone.features = pass.stack.part(pass.features, cloud);
        const Floats expected =
            pass.classifies() ? together.row(static_cast<int64_t>(cloud)) : pass.stack.part(together, cloud);
        alone.check_same_but_for_rounding(context, alone.result(context), expected);
      }
    });
  });
}

TEST_CASE("fusing a network's layers changes only the rounding") {
  for_each_seed(30, [](Dice& dice) {
    const Pass pass(dice, {});
    on_every_backend([&](Context& context) {
      pass.check_same_but_for_rounding(context, pass.result(context),
                                       as_eigen(pass.all_layers(context).back().features));
    });
  });
}

TEST_CASE("a model comes back from its file with the same bits") {
  Context context("cpu");
  const TemporaryFolder folder;
  for_each_seed(30, [&](Dice& dice) {
    const Pass pass(dice, {});
    pass.model.save(folder / "first");
    Pass loaded = pass;
    loaded.model = Model::load(folder / "first");
    check_equal(loaded.result(context), pass.result(context));
    const auto settings = [](const ModelInfo& info) {
      std::vector<std::tuple<std::string, double, double>> all{{"", info.cell, info.input_radius}};
      for (const InputFeature& feature : info.features)
        all.emplace_back(feature.name, feature.scale, feature.offset);
      for (const ClassInfo& entry : info.classes) all.emplace_back(entry.name, entry.code, 0);
      return std::tuple(all, info.task, info.neighbor_limits, info.outputs);
    };
    CHECK((settings(loaded.model.info()) == settings(pass.model.info())));
    loaded.model.save(folder / "second");
    CHECK((read_file(folder / "second") == read_file(folder / "first")));
  });
}

}  // namespace kpconv::test
