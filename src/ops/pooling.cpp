/// Pooling and upsampling, and their gradients.

#include <kpconv/layers.hpp>

#include <algorithm>

#include "ops/call.hpp"

namespace kpconv {
namespace {

constexpr std::string_view features_gradient = "the gradient of the features";

Padding checked(Padding padding) {
  require(padding == Padding::zero || padding == Padding::ignored, "unknown padding");
  return padding;
}

Reduction checked(CellPooling pooling) {
  require(pooling == CellPooling::max || pooling == CellPooling::mean, "unknown pooling");
  return pooling == CellPooling::max ? Reduction::max : Reduction::mean;
}

/// Unlike in a table, the count is not padding here: a result that is one row short must not pass.
View<const int32_t> inverse_of(Call& call, View<const int32_t> given, int64_t rows, int64_t cells) {
  const View<const int32_t> inverse = call.input(given, "the inverse", rows, 1);
  if (const int64_t row =
          call.backend.indexing->find_bad_row({inverse, cells - 1, given.memory == Memory::device});
      row >= 0) {
    fail(ErrorCode::invalid_argument,
         "row {} of the inverse has the cell {}, but there are {} cells (none is -1)", row,
         download(call.backend, inverse)[row], cells);
  }
  return inverse;
}

int64_t cloud_count(const Lengths& lengths) { return std::max<int64_t>(std::ssize(lengths), 1); }

}  // namespace

void max_pool(Context& context, View<const float> features, View<const int32_t> table, Padding padding,
              View<float> out) {
  any_type::max_pool(context, features, table, padding, out);
}

void any_type::max_pool(Context& context, Features features, View<const int32_t> table, Padding padding,
                        FeaturesOut out) {
  Call call(context);
  call.keep(features.type);
  call.backend.pooling->max_pool({call.features(features), call.table(table, any_size, features.rows),
                                  checked(padding),
                                  call.output(out, "the output", table.rows, features.cols)});
  call.finish();
}

Array<float> max_pool(Context& context, View<const float> features, View<const int32_t> table,
                      Padding padding) {
  auto out = make_result<float>(context, features.memory, table.rows, features.cols);
  max_pool(context, features, table, padding, out);
  return out;
}

void max_pool_backward(Context& context, View<const float> features, View<const int32_t> table,
                       Padding padding, View<const float> gradient, View<float> out) {
  any_type::max_pool_backward(context, features, table, padding, gradient, out);
}

void any_type::max_pool_backward(Context& context, Features features, View<const int32_t> table,
                                 Padding padding, Features gradient, FeaturesOut out) {
  Call call(context);
  features = call.features(features);
  check_reversible(table);  // Before its entries are read.
  table = call.table(table, any_size, features.rows);
  call.backend.pooling->max_pool_backward(
      {features,
       table,
       call.readers(table, features.rows),
       checked(padding),
       call.input(gradient, "the gradient", table.rows, features.cols),
       {call.output(out, features_gradient, features.rows, features.cols)}});
  call.finish();
}

void nearest_upsample(Context& context, View<const float> features, View<const int32_t> table,
                      View<float> out) {
  any_type::nearest_upsample(context, features, table, out);
}

void any_type::nearest_upsample(Context& context, Features features, View<const int32_t> table,
                                FeaturesOut out) {
  Call call(context);
  call.keep(features.type);
  call.backend.indexing->gather_rows({call.features(features), call.table(table, any_size, features.rows), 0,
                                      call.output(out, "the output", table.rows, features.cols)});
  call.finish();
}

Array<float> nearest_upsample(Context& context, View<const float> features, View<const int32_t> table) {
  auto out = make_result<float>(context, features.memory, table.rows, features.cols);
  nearest_upsample(context, features, table, out);
  return out;
}

void nearest_upsample_backward(Context& context, View<const int32_t> table, View<const float> gradient,
                               View<float> out) {
  any_type::nearest_upsample_backward(context, table, gradient, out);
}

void any_type::nearest_upsample_backward(Context& context, View<const int32_t> table, Features gradient,
                                         FeaturesOut out) {
  Call call(context);
  gradient = call.gradient(gradient);
  out = call.output(out, features_gradient, any_size, gradient.cols);
  View<const int32_t> nearest = call.table(table, gradient.rows, out.rows);
  nearest.cols = 1;
  call.backend.pooling->pool_cells({call.readers(nearest, out.rows), Reduction::sum, gradient, {out}});
  call.finish();
}

void pool_cells(Context& context, View<const float> features, View<const int32_t> inverse,
                CellPooling pooling, View<float> out) {
  Call call(context);
  const Reduction reduction = checked(pooling);
  features = call.features(features);
  out = call.output(out, "the output", any_size, features.cols);
  inverse = inverse_of(call, inverse, features.rows, out.rows);
  call.backend.pooling->pool_cells({call.readers(inverse, out.rows), reduction, features, {out}});
  call.finish();
}

void pool_cells_backward(Context& context, View<const float> features, View<const int32_t> inverse,
                         CellPooling pooling, View<const float> gradient, View<float> out) {
  Call call(context);
  const Reduction reduction = checked(pooling);
  features = call.features(features);
  gradient = call.input(gradient, "the gradient", any_size, features.cols);
  inverse = inverse_of(call, inverse, features.rows, gradient.rows);
  call.backend.pooling->pool_cells_backward(
      {call.readers(inverse, gradient.rows),
       inverse,
       reduction,
       features,
       gradient,
       {call.output(out, features_gradient, features.rows, features.cols)}});
  call.finish();
}

void global_average(Context& context, View<const float> features, const Lengths& lengths, View<float> out) {
  Call call(context);
  call.backend.pooling->global_average(
      {call.features(features), cloud_starts(lengths, features.rows, "lengths", call.state.cloud_starts[0]),
       call.output(out, "the output", cloud_count(lengths), features.cols)});
  call.finish();
}

Array<float> global_average(Context& context, View<const float> features, const Lengths& lengths) {
  auto out = make_result<float>(context, features.memory, cloud_count(lengths), features.cols);
  global_average(context, features, lengths, out);
  return out;
}

void global_average_backward(Context& context, const Lengths& lengths, View<const float> gradient,
                             View<float> out) {
  Call call(context);
  gradient = call.gradient(gradient, cloud_count(lengths));
  out = call.output(out, features_gradient, any_size, gradient.cols);
  call.backend.pooling->global_average_backward(
      {gradient, cloud_starts(lengths, out.rows, "lengths", call.state.cloud_starts[0]), {out}});
  call.finish();
}

}  // namespace kpconv
