#include "operators/convolution_runs.hpp"

#include <cmath>
#include <deque>

#include <kpconv/convolutions.hpp>

#include "support/catch.hpp"

namespace kpconv::test {
namespace {

/// Keeps one call's arrays.
class Placer {
 public:
  Placer(Context& context, Placement placement)
      : context_(context), strided_(placement == Placement::strided) {}

  View<const float> in(const Floats& values) { return place(values, NAN, floats_); }
  View<const int32_t> in(const Ints& values) { return place(values, 1, ints_); }

  /// Absent for a matrix with no columns.
  View<float> out(int64_t rows, int64_t cols) {
    return place(Floats(Floats::Constant(rows, cols, NAN)), guard, floats_);
  }
  View<float> out(const Floats& shape) { return out(shape.rows(), shape.cols()); }

  Floats take(View<float> result) {
    Floats all(result.rows, result.stride);
    if (all.size() == 0) return Floats::Zero(result.rows, result.cols);
    context_.copy(View<const float>(result.data, all.rows(), all.cols(), result.memory), output(all));
    CHECK((all.rightCols(result.stride - result.cols).array() == guard).all());
    return all.leftCols(result.cols);
  }

 private:
  static constexpr float guard = 12345678;

  template <class T>
  View<T> place(const RowMatrix<T>& values, std::type_identity_t<T> gap, std::deque<Array<T>>& arrays) {
    if (values.cols() == 0) return {};
    RowMatrix<T> wide = RowMatrix<T>::Constant(values.rows(), values.cols() + (strided_ ? 3 : 0), gap);
    wide.leftCols(values.cols()) = values;
    Array<T>& array = arrays.emplace_back(strided_ ? context_.allocate<T>(wide.rows(), wide.cols())
                                                   : Array<T>(wide.rows(), wide.cols()));
    context_.copy(view(wide), array.view());
    return {array.data(), values.rows(), values.cols(), wide.cols(), array.memory()};
  }

  Context& context_;
  bool strided_;
  std::deque<Array<float>> floats_;
  std::deque<Array<int32_t>> ints_;
};

/// Calls `call` with the arguments that every convolution begins with.
template <class Call>
void with_arguments(Context& context, Placer& placer, const ConvolutionCase& layer, const Call& call) {
  call(context, placer.in(layer.queries), placer.in(layer.supports), placer.in(layer.table),
       placer.in(layer.values.features), placer.in(layer.kernel_points), placer.in(layer.values.weights));
}

ConvolveOptions options_of(Placer& placer, const ConvolutionCase& layer) {
  ConvolveOptions options = layer.options;
  options.bias = placer.in(layer.values.bias);
  return options;
}

DepthwiseOptions depthwise_options_of(Placer& placer, const ConvolutionCase& layer) {
  return {layer.options.influence, placer.in(layer.values.attention), placer.in(layer.values.bias)};
}

}  // namespace

ConvolutionCase random_case(LayerKind kind, const LayerShape& shape, const ConvolveOptions& options) {
  const bool depthwise = kind == LayerKind::depthwise || kind == LayerKind::attentive;
  const int64_t size = shape.kernel_size;
  const int64_t outputs = depthwise ? shape.inputs : shape.outputs;
  ConvolutionCase layer{random_floats(shape.queries, 3, 0.5F, 1),
                        random_floats(shape.supports, 3, 0.5F, 2),
                        shape.supports == 0 ? Ints(Ints::Constant(shape.queries, shape.neighbors, -1))
                                            : random_table(shape.queries, shape.neighbors,
                                                           static_cast<int32_t>(shape.supports), 3),
                        random_floats(size, 3, 0.4F, 4),
                        0.5,
                        options,
                        depthwise,
                        {random_floats(shape.supports, shape.inputs, 1, 5),
                         random_floats(depthwise ? size : size * shape.inputs, outputs, 1, 6),
                         random_floats(1, outputs, 1, 7)}};
  if (shape.queries > 2) layer.queries(2, 0) = NAN;
  if (shape.supports > 4) {
    layer.supports(3, 1) = NAN;
    layer.supports(4, 2) = INFINITY;
  }
  if (kind == LayerKind::deformable) layer.values.offsets = random_floats(shape.queries, 3 * size, 0.4F, 8);
  if (kind == LayerKind::modulated) layer.values.offsets = random_floats(shape.queries, 4 * size, 0.7F, 8);
  if (kind == LayerKind::attentive)
    layer.values.attention = random_floats(shape.queries, size * shape.outputs, 3, 9);
  return layer;
}

Floats run_forward(Context& context, const ConvolutionCase& layer, Placement placement) {
  Placer placer(context, placement);
  const View<float> out = placer.out(layer.queries.rows(), layer.values.weights.cols());
  with_arguments(context, placer, layer, [&](auto&&... first) {
    if (layer.depthwise) {
      convolve_depthwise(first..., layer.extent, depthwise_options_of(placer, layer), out);
    } else if (layer.values.offsets.cols() > 0) {
      convolve_deformable(first..., placer.in(layer.values.offsets), layer.extent, options_of(placer, layer),
                          out);
    } else {
      kpconv::convolve(first..., layer.extent, options_of(placer, layer), out);
    }
  });
  return placer.take(out);
}

Variables<Floats> run_backward(Context& context, const ConvolutionCase& layer, const Floats& gradient,
                               Placement placement, const Variables<Floats>* wanted) {
  Placer placer(context, placement);
  const Variables<Floats>& shapes = wanted != nullptr ? *wanted : layer.values;
  const Variables<View<float>> out{placer.out(shapes.features), placer.out(shapes.weights),
                                   placer.out(shapes.bias), placer.out(shapes.offsets),
                                   placer.out(shapes.attention)};
  const View<const float> incoming = placer.in(gradient);
  with_arguments(context, placer, layer, [&](auto&&... first) {
    if (layer.depthwise) {
      convolve_depthwise_backward(first..., layer.extent, depthwise_options_of(placer, layer), incoming,
                                  {out.features, out.weights, out.bias, out.attention});
    } else if (layer.values.offsets.cols() > 0) {
      convolve_deformable_backward(first..., placer.in(layer.values.offsets), layer.extent,
                                   options_of(placer, layer), incoming,
                                   {out.features, out.weights, out.bias, out.offsets});
    } else {
      convolve_backward(first..., layer.extent, options_of(placer, layer), incoming,
                        {out.features, out.weights, out.bias});
    }
  });
  return {placer.take(out.features), placer.take(out.weights), placer.take(out.bias),
          placer.take(out.offsets), placer.take(out.attention)};
}

RegularizerResult run_regularizer(Context& context, const ConvolutionCase& layer, double repulse_extent,
                                  Placement placement) {
  Placer placer(context, placement);
  const View<float> terms = placer.out(1, 2);
  const View<float> gradient = placer.out(layer.values.offsets);
  deformation_loss(context, placer.in(layer.queries), placer.in(layer.supports), placer.in(layer.table),
                   placer.in(layer.kernel_points), placer.in(layer.values.offsets), layer.extent,
                   repulse_extent, terms, gradient);
  return {placer.take(terms), placer.take(gradient)};
}

}  // namespace kpconv::test
