#pragma once

/// What the manual's snippets take for granted. Those of a page go in the namespace that is named after it.

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <vector>

#include <kpconv/kpconv.hpp>

inline kpconv::Array<float> ones(std::int64_t rows, std::int64_t cols) {
  kpconv::Array<float> values(rows, cols);
  std::fill(values.begin(), values.end(), 1.0F);
  return values;
}

/// Far enough apart that subsampling keeps each.
inline kpconv::Array<float> in_a_row(std::int64_t rows) {
  kpconv::Array<float> row = ones(rows, 3);
  for (std::int64_t i = 0; i < rows; ++i) row(i, 0) = 0.21F * static_cast<float>(i);
  return row;
}

template <class... Results>
void use(const Results&... /*results*/) {}

inline constexpr std::int64_t count = 40;
inline constexpr std::int64_t kernel_size = 15;
inline constexpr std::int64_t channels = 8;
inline constexpr double radius = 0.25;
inline constexpr double extent = 0.12;

inline kpconv::Context context("cpu");
inline const auto points = in_a_row(count);
inline const auto& queries = points;
inline const auto& supports = points;
inline const float* const xyz = points.data();
inline const auto table = kpconv::radius_search(context, points, points, radius, 4);
inline const auto x = ones(count, 1);
inline const auto kernel_points = kpconv::make_kernel_points(kernel_size, radius);
inline const auto weights = ones(kernel_size, channels);

namespace convolutions_md {
inline constexpr int layer_number = 3;
inline const auto& kernel = kernel_points;
inline const auto& offset_kernel = kernel_points;
inline const auto offset_weights = ones(kernel_size, 3 * kernel_size);
inline const auto offset_bias = ones(1, 3 * kernel_size);
inline const auto dy = ones(count, channels);
}  // namespace convolutions_md

namespace formats_md {
inline auto codes_for(const kpconv::Cloud& batch) { return std::vector<std::int32_t>(batch.size(), 2); }
inline auto confidence_for(const kpconv::Cloud& batch) { return std::vector<double>(batch.size(), 0.5); }
}  // namespace formats_md

namespace graphs_md {
inline constexpr std::int64_t source_count = 25;
inline constexpr std::int64_t target_count = count - source_count;
inline const auto& features = x;
inline const auto scale = ones(1, channels);
inline const auto shift = ones(1, channels);
inline const kpconv::Model model = [] {
  kpconv::GraphOptions options;
  options.cells = {0.1};
  options.neighbor_limits = {4};
  kpconv::Graph graph(options);
  graph.leaky_relu(kpconv::Graph::input, 0.1, "decoder_blocks.7.act");
  graph.model().save("backbone.safetensors");
  return graph.model();
}();
}  // namespace graphs_md

namespace layers_md {
inline const auto gamma = ones(1, 1);
inline const auto beta = ones(1, 1);
inline const auto dy = ones(count, 1);
inline auto running_mean = ones(1, 1);
inline auto running_variance = ones(1, 1);
inline auto y = ones(count, 1);
inline auto dx = ones(count, 1);
inline auto dgamma = ones(1, 1);
}  // namespace layers_md

namespace scans_md {
inline const auto rows = ones(count, 8);
inline const float* const first_float = rows.data();
inline const kpconv::Model model = [] {
  kpconv::GraphOptions options;
  options.task = kpconv::Task::segmentation;
  options.cells = {0.1};
  options.neighbor_limits = {4};
  options.features = {{"intensity"}};
  options.classes = {{2, "ground"}};
  options.input_radius = 1;
  kpconv::Graph graph(options);
  graph.leaky_relu(kpconv::Graph::input);
  return graph.model();
}();
}  // namespace scans_md

namespace search_md {
inline constexpr std::int64_t query = 7;
inline const std::vector<kpconv::View<const float>> scans{points, points};
}  // namespace search_md
