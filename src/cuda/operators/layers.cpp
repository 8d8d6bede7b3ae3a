// Convolutions, linear layers, and their gradients.

#include "gpu/operators/layers.hpp"

#include "core/views.hpp"
#include "cuda/operators/arguments.hpp"
#include "cuda/operators/typed_kernels.hpp"

namespace kpconv::cuda {
namespace {

/// Two for each of an H100's SMs, on every device, so that the order of a gradient's sums depends on sizes
/// alone.
constexpr int64_t convolution_gradient_blocks = 264;
/// These blocks are single warps.
constexpr int64_t linear_gradient_blocks = 8 * convolution_gradient_blocks;
constexpr int64_t min_split_rows = 128;

/// About a tenth of a second on the smallest card.
bool is_long(int64_t rows, int64_t weights) {
  return static_cast<double>(rows) * static_cast<double>(weights) > 0x1p37;
}

int64_t usual_rows(FeaturesOut out) { return out.live.count != nullptr ? out.live.usual : out.rows; }

ConvolveParams params_of(const Convolution& layer) {
  const KernelGeometry& geometry = layer.geometry;
  return {.queries = points_of(geometry.queries),
          .supports = points_of(geometry.supports),
          .kernel_points = points_of(geometry.kernel_points),
          .table = table_of(geometry.table),
          .features = matrix_of(layer.features),
          .influence = static_cast<int>(geometry.influence),
          .falloff = geometry.influence == Influence::gaussian ? gaussian_rate(geometry.extent)
                                                               : 1 / geometry.extent};
}

class CudaLayers final : public gpu::GpuLayers {
 public:
  explicit CudaLayers(std::shared_ptr<TypedKernels> typed)
      : GpuLayers(typed->backend, typed->backend.runtime(), typed->options), typed_(std::move(typed)) {}

  PackedMatrix pack_weights(const PackWeightsArgs& args) override {
    if (args.exact && typed_->options.precision == Precision::standard) {
      PackedMatrix packed = GpuLayers::pack_weights(args);
      packed.exact = true;
      return packed;
    }
    return {upload(backend(), args.weights), args.kernel_size,
            args.kernel_size == 0 ? 0 : args.weights.rows / args.kernel_size, args.weights.cols};
  }

  void convolve(const ConvolveArgs& args) override {
    Convolution layer = args.convolution;
    const PackedMatrix& weights = *layer.weights;
    if (weights.exact) return GpuLayers::convolve(args);
    if (!has_typed_kernel(layer) || !typed_->takes(layer.features, args.out, layer.epilogue.residual,
                                                   is_long(args.out.rows, weights.data.size()))) {
      return with_portable_layout(weights, [&](const PackedMatrix& packed) {
        layer.weights = &packed;
        GpuLayers::convolve({layer, args.out});
      });
    }
    run(params_of(layer), weights, args.out, layer.epilogue);
  }

  void linear(const LinearArgs& args) override {
    const PackedMatrix& weights = args.weights;
    if (weights.exact) return GpuLayers::linear(args);
    if (!typed_->takes(args.features, args.out, args.epilogue.residual,
                       is_long(args.out.rows, weights.data.size()))) {
      return with_portable_layout(weights, [&](const PackedMatrix& packed) {
        GpuLayers::linear({args.features, packed, args.epilogue, args.out});
      });
    }
    const Matrix features = matrix_of(args.features);
    typed_->shape_for(features.type, usual_rows(args.out), weights.inputs, weights.outputs, 0)
        .linear(*typed_,
                {features, fragments(weights, features.type, true), output_of(args.out, args.epilogue)});
  }

  void convolve_depthwise(const ConvolveDepthwiseArgs& args) override {
    const Depthwise& layer = args.layer;
    if (!typed_->takes(layer.features, args.out)) return GpuLayers::convolve_depthwise(args);
    typed_->kernels.convolve_depthwise(
        *typed_, {{matrix_of(layer.features), table_of(layer.geometry.table), false,
                   output_of(args.out, {.bias = layer.bias, .negative_slope = layer.negative_slope})},
                  args.links.integers.data(),
                  args.links.influences.data(),
                  matrix_of(layer.weights),
                  matrix_of(layer.attention),
                  layer_size(layer.attention.cols / layer.weights.rows)});
  }

  void convolve_backward(const ConvolveBackwardArgs& args) override {
    const Convolution& layer = args.convolution;
    const Target features = args.out.features;
    if (!has_typed_kernel(layer) ||
        !typed_->takes(args.gradient, features.values, {},
                       is_long(args.gradient.rows, args.weights.rows * args.weights.cols)))
      return GpuLayers::convolve_backward(args);

    if (args.out.weights.present()) {
      ConvolutionGradientParams p{params_of(layer), matrix_of(args.gradient)};
      if (const int64_t blocks = typed_->kernels.convolution_gradient_blocks(typed_->card, p)) {
        sum_splits(args.gradient.rows, convolution_gradient_blocks / blocks, args.out.weights,
                   [&](Splits splits) {
                     p.out = splits;
                     typed_->kernels.convolution_gradient(*typed_, p);
                   });
      } else {
        // Only floats with a wide table need so much shared memory.
        GpuLayers::convolve_backward(
            {layer, args.weights, nullptr, args.gradient, {.weights = args.out.weights}});
      }
    }
    if (!features.values.present()) return;

    const int64_t kernel_size = layer.geometry.kernel_points.rows;
    PackedMatrix transposed{allocate<float>(kernel_size * args.gradient.cols, layer.features.cols),
                            kernel_size, args.gradient.cols, layer.features.cols};
    transpose({args.weights, kernel_size, transposed.data});
    ConvolveParams p = params_of(layer);
    std::swap(p.queries, p.supports);
    p.features = matrix_of(args.gradient);
    // A support in a dense spot has more readers than a query has neighbours.
    p.table = {args.readers->members.data(), 0,
               std::min(p.table.width + p.table.width / 2, max_convolution_width),
               args.readers->starts.data()};
    run(p, transposed, features.values, epilogue_of(features));
  }

  void multiply_transposed(const MultiplyTransposedArgs& args) override {
    if (!typed_->takes(args.a, {}, {}, is_long(args.a.rows, args.a.cols * args.b.cols)))
      return GpuLayers::multiply_transposed(args);
    LinearGradientParams p{matrix_of(args.a), matrix_of(args.b)};
    const int64_t blocks = typed_->kernels.linear_gradient_blocks(p);
    if (blocks == 0) return;
    sum_splits(args.a.rows, linear_gradient_blocks / blocks, args.out, [&](Splits splits) {
      p.out = splits;
      typed_->kernels.linear_gradient(*typed_, p);
    });
  }

 private:
  void run(ConvolveParams p, const PackedMatrix& weights, FeaturesOut out, const Epilogue& epilogue) {
    if (out.rows == 0) return;
    p.fragments = fragments(weights, p.features.type, false);
    p.out = output_of(out, epilogue);
    typed_->shape_for(p.features.type, usual_rows(out), weights.inputs, weights.outputs, p.table.width)
        .convolve(*typed_, p);
  }

  const unsigned* fragments(const PackedMatrix& weights, Storage type, bool is_linear) {
    Array<float>& layout = weights.layouts[2 * static_cast<size_t>(type) + (is_linear ? 1 : 0)];
    if (layout.size() == 0) {
      const Kernels& kernels = typed_->kernels;
      PackParams p{weights.data.data(),
                   layer_size(weights.kernel_size),
                   layer_size(weights.inputs),
                   layer_size(weights.outputs),
                   type,
                   nullptr};
      auto packed = allocate<float>(
          (is_linear ? kernels.linear_fragment_words : kernels.convolution_fragment_words)(p));
      p.fragments = reinterpret_cast<unsigned*>(packed.data());
      (is_linear ? kernels.pack_linear : kernels.pack_convolution)(*typed_, p);
      layout = std::move(packed);
    }
    return reinterpret_cast<const unsigned*>(layout.data());
  }

  template <class Use>
  void with_portable_layout(const PackedMatrix& weights, const Use& use) {
    Array<float>& layout = weights.layouts.back();
    PackedMatrix packed = layout.size() == 0 ? GpuLayers::pack_weights({weights.data, weights.kernel_size})
                                             : PackedMatrix{std::move(layout), weights.kernel_size,
                                                            weights.inputs, weights.outputs};
    use(packed);
    layout = std::move(packed.data);
  }

  template <class Multiply>
  void sum_splits(int64_t rows, int64_t wanted, View<float> out, const Multiply& multiply) {
    const int64_t split_rows =
        round_up(std::max(divide_up(rows, std::max<int64_t>(wanted, 2)), min_split_rows), gradient_tile_rows);
    const int64_t splits = std::max<int64_t>(divide_up(rows, split_rows), 1);
    auto partials = allocate<float>(splits * out.rows, out.cols);
    multiply(Splits{partials.data(), static_cast<int>(splits), static_cast<int>(split_rows)});
    add_partials(partials, splits, out);
  }

  std::shared_ptr<TypedKernels> typed_;
};

}  // namespace

void override_layers(const std::shared_ptr<TypedKernels>& typed) {
  // An older card packs each matrix once, and keeps no dense copy.
  if (typed->card.architecture < 80) return;
  const auto layers = std::make_shared<CudaLayers>(typed);
  typed->backend.convolution = layers;
  typed->backend.gemm = layers;
}

}  // namespace kpconv::cuda
