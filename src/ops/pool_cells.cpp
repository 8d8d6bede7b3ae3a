#include <kpconv/layers.hpp>

#include "ops/layer_arguments.hpp"

namespace kpconv {
namespace {

Reduction checked_reduction(CellPooling pooling) {
  require(pooling == CellPooling::max || pooling == CellPooling::mean, "unknown pooling");
  return pooling == CellPooling::max ? Reduction::max : Reduction::mean;
}

/// Unlike in a table, the count is not padding here: a result that is one row short must not pass.
Input<int32_t> checked_inverse(Backend& backend, View<const int32_t> inverse, int64_t rows, int64_t cells) {
  check_matrix(backend, inverse, "the inverse", rows, 1);
  Input<int32_t> input(backend, inverse);
  if (const int64_t row = backend.find_bad_row(*input, cells - 1); row >= 0) {
    fail(ErrorCode::invalid_argument,
         "row {} of the inverse has the cell {}, but there are {} cells (none is -1)", row,
         download(backend, *input)[row], cells);
  }
  return input;
}

}  // namespace

void pool_cells(Context& context, View<const float> features, View<const int32_t> inverse,
                CellPooling pooling, View<float> out) {
  Backend& backend = state_of(context).backend();
  check_features(backend, features, any_size);
  check_matrix(backend, out, "the output", any_size, features.cols);
  const Reduction reduction = checked_reduction(pooling);
  const Input<int32_t> cell_of_rows = checked_inverse(backend, inverse, features.rows, out.rows);
  const Input<float> values(backend, features);
  write_output(backend, out, [&](View<float> result) {
    backend.pool_cells(backend.reverse_table(*cell_of_rows, out.rows), reduction, *values, {result});
  });
}

void pool_cells_backward(Context& context, View<const float> features, View<const int32_t> inverse,
                         CellPooling pooling, View<const float> gradient, View<float> out) {
  Backend& backend = state_of(context).backend();
  check_features(backend, features, any_size);
  check_matrix(backend, gradient, "the gradient", any_size, features.cols);
  check_matrix(backend, out, "the features' gradient", features.rows, features.cols);
  const Reduction reduction = checked_reduction(pooling);
  const Input<int32_t> cell_of_rows = checked_inverse(backend, inverse, features.rows, gradient.rows);
  const Input<float> values(backend, reduction == Reduction::max ? features : View<const float>());
  const Input<float> upstream(backend, gradient);
  write_output(backend, out, [&](View<float> result) {
    backend.pool_cells_backward(backend.reverse_table(*cell_of_rows, gradient.rows), *cell_of_rows, reduction,
                                *values, *upstream, {result});
  });
}

}  // namespace kpconv
