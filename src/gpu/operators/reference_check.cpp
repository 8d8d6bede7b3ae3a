// Tensor-core kernels are used only after they have agreed with their reference kernels on this device.

#include <fmt/format.h>

#include <cmath>
#include <random>

#include "core/views.hpp"
#include "gpu/operators/layers.hpp"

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

/// A random layer that ends inside a tile in every direction, and has several K tiles.
class Sample {
 public:
  static constexpr int64_t kernel_size = 3;

  Sample(Backend& backend, int columns)
      : rows(TILE_ROWS(columns) + 5), inputs(TILE_K(columns) + 6), outputs(columns - 1), backend_(backend) {
    constexpr int64_t neighbors = 6;
    std::vector<int32_t> entries(rows * neighbors);
    std::ranges::generate(entries, [&] { return static_cast<int32_t>(generator_() % rows); });
    table_ = upload(backend, view_of(entries, neighbors));
    points_ = random(rows, 3);
    kernel_points_ = random(kernel_size, 3);
    features_ = random(rows, inputs);
    offsets_ = random(rows, 4 * kernel_size);
  }

  /// Also for outputs: those that a kernel fails to write must not hold its reference kernel's.
  Array<float> random(int64_t height, int64_t width) {
    std::vector<float> values(height * width);
    std::ranges::generate(values, [&] { return std::uniform_real_distribution<float>(-1, 1)(generator_); });
    return upload(backend_, view_of(values, width));
  }

  Convolution layer(bool deformable, const PackedMatrix* weights = nullptr) const {
    Convolution convolution{{points_, points_, table_, kernel_points_, 2}, features_, weights};
    if (deformable) convolution.offsets = offsets_;
    return convolution;
  }

  const int64_t rows;
  const int64_t inputs;
  const int64_t outputs;

 private:
  Backend& backend_;
  std::mt19937 generator_{1};
  Array<int32_t> table_;
  Array<float> points_;
  Array<float> kernel_points_;
  Array<float> features_;
  Array<float> offsets_;
};

}  // namespace

template <class Run>
GemmKind GpuLayers::check_against_reference(GemmKind wanted, const char* kernels, int columns,
                                            const Run& run) {
  const std::vector<Array<float>> expected = run(GemmKind::portable);
  const std::vector<Array<float>> found = run(wanted);
  float difference = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    difference +=
        relative_error(download(backend(), found[i].view()), download(backend(), expected[i].view()));
  }
  if (difference <= (wanted == GemmKind::tf32 ? 4e-3F : 2e-5F)) return wanted;

  if (options_.on_warning) {
    options_.on_warning(
        fmt::format("the tensor-core {} for tiles of {} columns differ from the portable ones by {:.1e} on "
                    "this GPU, so the slower portable ones are used; please report this with the GPU's name "
                    "and the driver's version",
                    kernels, columns, difference));
  }
  return GemmKind::portable;
}

GemmKind GpuLayers::gemm_for(int64_t outputs) {
  const size_t shape = shape_index(outputs);
  std::optional<GemmKind>& chosen = gemms_[shape];
  if (chosen) return *chosen;
  if (!runtime().has_tensor_cores()) return chosen.emplace(GemmKind::portable);

  const int columns = tile_shapes[shape].columns;
  Sample sample(backend(), columns);
  const auto weights = sample.random(Sample::kernel_size * sample.inputs, sample.outputs);
  const auto linear_weights = sample.random(sample.inputs, sample.outputs);
  const auto run = [&](GemmKind gemm) {
    std::vector<Array<float>> results;
    const auto result = [&] {
      return results.emplace_back(sample.random(sample.rows, sample.outputs)).view();
    };
    const PackedMatrix packed = pack_weights_for(gemm, weights, Sample::kernel_size);
    for (const bool deformable : {false, true})
      convolve_with(gemm, sample.layer(deformable, &packed), result());
    linear_with(gemm, sample.layer(false).features, pack_weights_for(gemm, linear_weights, 1), {}, result());
    return results;
  };
  const GemmKind wanted = options_.precision == Precision::fast ? GemmKind::tf32 : GemmKind::tf32x3;
  return chosen.emplace(check_against_reference(wanted, "kernels", columns, run));
}

GemmKind GpuLayers::gradient_gemm(size_t shape) {
  std::optional<GemmKind>& chosen = gradient_gemms_[shape];
  if (chosen) return *chosen;
  if (!runtime().has_tensor_cores()) return chosen.emplace(GemmKind::portable);

  const int columns = gradient_shapes[shape].columns;
  Sample sample(backend(), columns);
  const auto gradient = sample.random(sample.rows, sample.outputs);
  const auto transposed_weights = sample.random(Sample::kernel_size * sample.outputs, sample.inputs);
  const auto run = [&](GemmKind gemm) {
    std::vector<Array<float>> results;
    results.push_back(sample.random(Sample::kernel_size * sample.inputs, sample.outputs));
    weight_gradient_with(gemm, sample.layer(true), gradient, results.back());
    if (columns == GRADIENT_COLUMNS) {
      results.push_back(sample.random(sample.rows, 4 * Sample::kernel_size));
      offset_gradient_with(gemm, sample.layer(true), transposed_weights, gradient, results.back());
    }
    return results;
  };
  return chosen.emplace(check_against_reference(GemmKind::tf32x3, "gradient kernels", columns, run));
}

}  // namespace kpconv::gpu
