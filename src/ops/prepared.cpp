#include <kpconv/prepared.hpp>

#include "ops/call.hpp"

namespace kpconv {
namespace {

template <class T>
Array<T> copy_of(Context& context, View<const T> values) {
  auto copy = context.allocate<T>(values.rows, values.cols);
  context.copy(values, copy.view());
  return copy;
}

}  // namespace

NeighborTable::NeighborTable(Context& context, View<const int32_t> table, int64_t support_count) {
  Call call(context);
  call.may_defer_checks = false;
  require(support_count >= 0 && support_count <= INT32_MAX, "there cannot be {} supports", support_count);
  auto state = std::make_shared<detail::PreparedTable>();
  *state = {copy_of(context, call.table(table, any_size, support_count)), support_count};
  call.state.tables.add(state);
  view_ = state->array;
  state_ = std::move(state);
}

PackedWeights::PackedWeights(Context& context, View<const float> weights, int64_t kernel_size) {
  Call call(context);
  const View<const float> values = call.weights(weights, any_size);
  require(kernel_size >= 1 && values.rows >= 1 && values.rows % kernel_size == 0,
          "the weights have {} rows, which is no multiple of {} kernel points", values.rows, kernel_size);
  auto state = std::make_shared<detail::PreparedWeights>();
  *state = {copy_of(context, values), call.backend.gemm->pack_weights({values, kernel_size})};
  call.state.weights.add(state);
  view_ = state->array;
  state_ = std::move(state);
}

}  // namespace kpconv
