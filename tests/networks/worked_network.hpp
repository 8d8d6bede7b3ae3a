#pragma once

#include <string>

#include "operators/matrices.hpp"
#include "support/files.hpp"

namespace kpconv::test {

/// A worked example's model and its input.
struct WorkedNetwork {
  explicit WorkedNetwork(const std::filesystem::path& folder)
      : example(folder / "forward.safetensors"),
        model(load(folder, example)),
        points(example.floats("points")),
        features(example.floats("features")),
        lengths(example.lengths("lengths")) {}

  std::vector<LayerOutput> compute(Context& context, const Model& other,
                                   const std::vector<std::string>& names = {}) const {
    return other.compute(context, view(points), view(features), lengths, names);
  }

  Example example;
  Model model;
  Floats points;
  Floats features;
  Lengths lengths;

 private:
  static Model load(const std::filesystem::path& folder, const Example& example) {
    const Lengths limits = example.lengths("neighbor_limits");
    ModelOptions options{.neighbor_limits = {limits.begin(), limits.end()}};
    if (example.option("groups").empty()) return Model::load(folder, options);
    options.cell = std::stod(example.option("cell"));
    options.groups = std::stoi(example.option("groups"));
    return Model::load(folder / "snapshot.pth.tar", options);
  }
};

}  // namespace kpconv::test
