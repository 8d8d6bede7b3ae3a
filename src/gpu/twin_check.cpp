// Tensor-core kernels are used only after they have agreed with their portable twins on this device.

#include <fmt/format.h>

#include <cmath>
#include <random>

#include "core/views.hpp"
#include "gpu/gpu_backend.hpp"

namespace kpconv::gpu {
namespace {

/// The largest difference, as a share of the largest expected magnitude. NaN if a value is not a number.
float relative_error(const std::vector<float>& found, const std::vector<float>& expected) {
  float largest = 0;
  float error = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    if (std::isnan(found[i] - expected[i])) return NAN;
    largest = std::max(largest, std::abs(expected[i]));
    error = std::max(error, std::abs(found[i] - expected[i]));
  }
  return error / largest;
}

}  // namespace

// The sample ends inside a tile in every direction, and has several steps.
float GpuBackend::difference_from_twin(int columns, Product product) {
  const int64_t rows = TILE_ROWS(columns) + 5;
  const int64_t inputs = STEP_DEPTH(columns) + 6;
  const int64_t outputs = columns - 1;
  const int64_t kernel_size = 3;
  const int64_t neighbors = 6;

  std::mt19937 generator(1);
  const auto random = [&](int64_t height, int64_t width) {
    std::vector<float> values(height * width);
    std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>(-1, 1)(generator); });
    return upload(*this, view_of(values, width));
  };
  std::vector<int32_t> entries(rows * neighbors);
  std::ranges::generate(entries, [&] { return static_cast<int32_t>(generator() % rows); });
  const auto table = upload(*this, view_of(entries, neighbors));
  const auto points = random(rows, 3);
  const auto kernel_points = random(kernel_size, 3);
  const auto features = random(rows, inputs);
  const auto weights = random(kernel_size * inputs, outputs);
  const auto linear_weights = random(inputs, outputs);

  const auto run = [&](Product which) {
    // Outputs that a kernel fails to write must not hold its twin's.
    auto convolved = random(rows, outputs);
    auto multiplied = random(rows, outputs);
    const PackedWeights packed = pack_weights_for(which, weights, kernel_size);
    convolve_with(which, {points, points, table, features, kernel_points, &packed, 2}, convolved);
    linear_with(which, features, pack_weights_for(which, linear_weights, 1), {}, multiplied);
    return std::pair(download(*this, convolved.view()), download(*this, multiplied.view()));
  };
  const auto expected = run(Product::portable);
  const auto found = run(product);
  return relative_error(found.first, expected.first) + relative_error(found.second, expected.second);
}

Product GpuBackend::product_for(int64_t outputs) {
  const size_t shape = shape_index(outputs);
  std::optional<Product>& chosen = products_[shape];
  if (chosen) return *chosen;
  if (!runtime_->has_tensor_cores()) return chosen.emplace(Product::portable);

  const bool fast = options_.precision == Precision::fast;
  const Product wanted = fast ? Product::fast : Product::split;
  const int columns = tile_shapes[shape].columns;
  const float difference = difference_from_twin(columns, wanted);
  if (difference <= (fast ? 4e-3F : 2e-5F)) return chosen.emplace(wanted);

  chosen = Product::portable;
  if (options_.on_warning) {
    options_.on_warning(fmt::format(
        "the tensor-core kernels for tiles of {} columns differ from the portable ones by {:.1e} on "
        "this GPU, so the slower portable ones are used; please report this with the GPU's name "
        "and the driver's version",
        columns, difference));
  }
  return Product::portable;
}

}  // namespace kpconv::gpu
