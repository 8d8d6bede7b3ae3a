// CUDA's own kernels are used only after they have agreed with the portable ones on this device.

#include <fmt/format.h>

#include "core/views.hpp"
#include "cuda/operators/typed_kernels.hpp"
#include "gpu/operators/indexing.hpp"
#include "gpu/operators/layers.hpp"
#include "gpu/operators/pooling.hpp"
#include "gpu/operators/samples.hpp"
#include "gpu/operators/sampling.hpp"
#include "gpu/operators/search.hpp"

namespace kpconv::cuda {
namespace {

using gpu::Sample;

/// The families that have kernels of both kinds.
struct Side {
  SamplingOps& sampling;
  SearchOps& search;
  ConvolutionOps& convolution;
  GemmOps& gemm;
  PoolingOps& pooling;
  IndexingOps& indexing;
  ElementType type;
};

class Comparison {
 public:
  Comparison(TypedKernels& typed, ElementType type)
      : backend_(typed.backend),
        sampling_(backend_, backend_.runtime()),
        search_(backend_, backend_.runtime()),
        layers_(backend_, backend_.runtime()),
        pooling_(backend_, backend_.runtime()),
        indexing_(backend_, backend_.runtime()),
        portable_{sampling_, search_, layers_, layers_, pooling_, indexing_, ElementType::float32},
        own_{*backend_.sampling,
             *backend_.search,
             *backend_.convolution,
             *backend_.gemm,
             *backend_.pooling,
             *backend_.indexing,
             type} {}

  bool same_geometry() {
    Sample sample(backend_, 300, 1, 1);
    const std::array<int64_t, 2> starts{0, sample.rows};
    const Batch batch{sample.layer(false).geometry.queries, starts};
    const auto run = [&](const Side& side) {
      std::array<int64_t, 2> cell_starts{};
      const Cells cells = side.sampling.group_cells({batch, 2, cell_starts});
      auto means = backend_.allocate<float>(std::clamp<int64_t>(cells.count, 0, sample.rows), 3);
      if (cells.count == means.rows()) side.sampling.cell_means({cells, batch.points, means});
      std::vector<std::vector<int32_t>> tables;
      for (const int64_t width : {1, 5}) {
        auto table = backend_.allocate<int32_t>(sample.rows, width);
        side.search.find_neighbors({{batch, batch, 0.3F}, RowOrder::nearest_first, table});
        tables.push_back(download(backend_, table.view()));
        side.search.find_nearest({batch, batch, RowOrder::nearest_first, table});
        tables.push_back(download(backend_, table.view()));
      }
      return std::pair(download(backend_, means.view()), tables);
    };
    return run(own_) == run(portable_);
  }

  /// It ends inside a tile in every direction, and has two chunks where a shape allows several.
  bool same_layer(const TileShape& shape) {
    const bool is_linear = shape.channels == 0;
    Sample sample(backend_, shape.rows + 3, is_linear || shape.channels == 32 ? 40 : shape.channels - 1,
                  shape.columns - 4);
    const int64_t kernel_size = is_linear ? 1 : Sample::kernel_size;
    const auto weights = sample.random(kernel_size * sample.inputs, sample.outputs);
    return same(sample, sample.rows, sample.outputs,
                [&](const Side& side, Convolution layer, FeaturesOut out) {
                  const PackedMatrix packed = side.gemm.pack_weights({weights, kernel_size});
                  layer.weights = &packed;
                  return is_linear ? side.gemm.linear({layer.features, packed, {}, out})
                                   : side.convolution.convolve({layer, out});
                });
  }

  bool same_rows() {
    Sample sample(backend_, 20, 12, 12);
    const auto weights = sample.random(Sample::kernel_size, sample.inputs);
    const auto same_output = [&](const auto& run) { return same(sample, sample.rows, sample.outputs, run); };
    return same_output([&](const Side& side, const Convolution& layer, FeaturesOut out) {
             side.pooling.max_pool({layer.features, layer.geometry.table, Padding::zero, out});
           }) &&
           same_output([&](const Side& side, const Convolution& layer, FeaturesOut out) {
             side.indexing.gather_rows({layer.features, layer.geometry.table, 0, out});
           }) &&
           same_output([&](const Side& side, const Convolution& layer, FeaturesOut out) {
             side.convolution.convolve_depthwise(
                 {{layer.geometry, layer.features, weights}, layers_.link_closest(layer.geometry), out});
           });
  }

  /// The features stand in for the gradient too.
  bool same_gradients(int64_t channels) {
    Sample sample(backend_, gradient_tile_rows + 3, channels, channels);
    const auto weights = sample.random(Sample::kernel_size * channels, channels);
    const Cells readers = indexing_.reverse_table({sample.layer(false).geometry.table, sample.rows});
    const auto of_weights = [&](const Side& side, const Convolution& layer, FeaturesOut out) {
      side.convolution.convolve_backward(
          {layer, weights, nullptr, layer.features, {.weights = out.floats()}});
    };
    const auto of_features = [&](const Side& side, const Convolution& layer, FeaturesOut out) {
      side.convolution.convolve_backward({layer, weights, &readers, layer.features, {{out}}});
    };
    const auto of_linear_weights = [&](const Side& side, const Convolution& layer, FeaturesOut out) {
      side.gemm.multiply_transposed({layer.features, layer.features, out.floats()});
    };
    return same(sample, weights.rows(), channels, of_weights, true) &&
           same(sample, sample.rows, channels, of_features) &&
           same(sample, channels, channels, of_linear_weights, true);
  }

 private:
  /// Each side gets the sample's features in its type, and gives its result in that type too unless `wide`.
  template <class Run>
  bool same(Sample& sample, int64_t rows, int64_t cols, const Run& run, bool wide = false) {
    const auto result_of = [&](const Side& side) {
      Array<float> result = sample.random(rows, cols);
      Convolution layer = sample.layer(false);
      if (side.type == ElementType::float32) {
        run(side, layer, result);
        return result;
      }
      auto features = backend_.allocate<std::byte>(sample.rows, 2 * sample.inputs);
      auto narrow = backend_.allocate<std::byte>(rows, 2 * cols);
      const FeaturesOut out(narrow, side.type);
      indexing_.convert({layer.features, {features, side.type}});
      indexing_.convert({result, out});
      layer.features = FeaturesOut(features, side.type);
      run(side, layer, wide ? result : out);
      if (!wide) indexing_.convert({out, result});
      return result;
    };
    // Some eight roundings of a factor or a result.
    constexpr std::array tolerances{4e-5F, 4e-3F, 3e-2F};
    return gpu::relative_error(backend_, result_of(own_), result_of(portable_)) <=
           tolerances[static_cast<size_t>(own_.type)];
  }

  gpu::GpuBackend& backend_;
  gpu::GpuSampling sampling_;
  gpu::GpuSearch search_;
  gpu::GpuLayers layers_;
  gpu::GpuPooling pooling_;
  gpu::GpuIndexing indexing_;
  Side portable_;
  Side own_;
};

}  // namespace

std::string find_wrong_kernel(TypedKernels& typed, ElementType type) {
  Comparison comparison(typed, type);
  if (type == ElementType::float32 && !comparison.same_geometry()) return "subsampling or search";
  for (const TileShape& shape : std::span(typed.kernels.shapes, typed.kernels.shape_count)) {
    typed.forced_shape = &shape;
    if (!comparison.same_layer(shape)) return fmt::format("tiles of {} in {}", shape.name, name_of(type));
  }
  typed.forced_shape = nullptr;
  if (!comparison.same_rows()) return fmt::format("pooling or depthwise convolution in {}", name_of(type));
  for (const int64_t channels : {7, 12, 20, 36}) {
    if (!comparison.same_gradients(channels))
      return fmt::format("gradients of {} channels in {}", channels, name_of(type));
  }
  return {};
}

}  // namespace kpconv::cuda
