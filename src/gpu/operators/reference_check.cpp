// Tensor-core kernels are used only after they have agreed with their reference kernels on this device.

#include <fmt/format.h>

#include "gpu/operators/layers.hpp"
#include "gpu/operators/samples.hpp"

namespace kpconv::gpu {
namespace {

/// It ends inside a tile in every direction, and has several K tiles.
Sample sample_for(Backend& backend, int columns) {
  return {backend, TILE_ROWS(columns) + 5, TILE_K(columns) + 6, columns - 1};
}

}  // namespace

template <class Run>
GemmKind GpuLayers::check_against_reference(GemmKind wanted, const char* kernels, int columns,
                                            const Run& run) {
  const std::vector<Array<float>> expected = run(GemmKind::portable);
  const std::vector<Array<float>> found = run(wanted);
  float difference = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    difference += relative_error(backend(), found[i], expected[i]);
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
  Sample sample = sample_for(backend(), columns);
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
  const GemmKind wanted = options_.precision == Precision::standard ? GemmKind::tf32x3 : GemmKind::tf32;
  return chosen.emplace(check_against_reference(wanted, "kernels", columns, run));
}

GemmKind GpuLayers::gradient_gemm(size_t shape) {
  std::optional<GemmKind>& chosen = gradient_gemms_[shape];
  if (chosen) return *chosen;
  if (!runtime().has_tensor_cores()) return chosen.emplace(GemmKind::portable);

  const int columns = gradient_shapes[shape].columns;
  Sample sample = sample_for(backend(), columns);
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
