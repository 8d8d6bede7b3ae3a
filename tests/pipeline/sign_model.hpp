#pragma once

#include <kpconv/graph.hpp>

namespace kpconv::test {

/// Gives code 2 where its one feature is positive, else 1. With `normalized`, a group norm first subtracts
/// the batch's mean. Its input radius is 10.
inline Model sign_model(const std::string& feature, bool normalized) {
  static constexpr float zero = 0;
  static constexpr float weights[] = {-1, 1};
  Graph graph({.task = Task::segmentation,
               .cells = {0.25},
               .neighbor_limits = {1},
               .features = {{feature}},
               .classes = {{1}, {2}},
               .input_radius = 10});
  graph.linear(
      normalized ? graph.group_norm(Graph::input, 1, {weights + 1, 1, 1}, {&zero, 1, 1}) : Graph::input,
      {weights, 1, 2});
  return graph.model();
}

}  // namespace kpconv::test
