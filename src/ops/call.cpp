#include "ops/call.hpp"

#include <algorithm>

namespace kpconv {
namespace {

/// For checks, which count in elements and read none.
View<const std::byte> shape_of(Features view) {
  return {static_cast<const std::byte*>(view.data), view.rows, view.cols, view.stride, view.memory};
}

}  // namespace

void* Call::stage(View<const std::byte> given, Direction direction) {
  // A cloud is often its own queries.
  for (Staged& earlier : std::span(staged_).first(staged_count_)) {
    if (direction == Direction::in && earlier.direction == direction &&
        same_view<const std::byte>(earlier.given, given))
      return earlier.copy.data();
  }
  Staged& staged = staged_.at(staged_count_++);
  staged = {{const_cast<std::byte*>(given.data), given.rows, given.cols, given.stride, given.memory},
            backend.allocate<std::byte>(given.rows, given.cols),
            direction};
  if (direction != Direction::out) backend.copy(given, staged.copy);
  return staged.copy.data();
}

void Call::finish() {
  for (const auto& [copy, out] : std::span(widened_).first(widened_count_)) {
    if (out.present()) backend.indexing->convert({copy, out});
  }
  for (const Staged& staged : std::span(staged_).first(staged_count_)) {
    if (staged.direction != Direction::in) backend.copy(staged.copy, staged.given);
  }
}

void Call::finish_with_bias(Features gradient, View<float> bias) {
  if (bias.present())
    backend.norms->normalize_backward({.gradient = widened(gradient), .out = {.bias = bias}});
  finish();
}

any_type::Gradients Call::gradients(Features features, View<const float> weights,
                                    const any_type::Gradients& out) {
  return {out.features.present()
              ? output(out.features, "the gradient of the features", features.rows, features.cols)
              : FeaturesOut(),
          optional(out.weights, "the gradient of the weights", weights.rows, weights.cols),
          channels(out.bias, "the gradient of the bias", weights.cols)};
}

View<float> Call::updated_channels(View<float> given, std::string_view name, int64_t count) {
  if (!given.present()) return {};
  check_matrix(backend, as_row(given), name, 1, count);
  return placed(as_row(given), Direction::both);
}

Features Call::input(Features given, std::string_view name, int64_t rows, int64_t cols) {
  check_matrix(backend, shape_of(given), name, rows, cols);
  const Features values(placed(given.bytes(), Direction::in), given.type);
  return given.type == kept_type_ ? values : widened(values);
}

FeaturesOut Call::output(FeaturesOut given, std::string_view name, int64_t rows, int64_t cols) {
  check_matrix(backend, shape_of(given), name, rows, cols);
  const FeaturesOut values(placed(given.bytes(), Direction::out), given.type);
  if (given.type == kept_type_ || given.type == ElementType::float32) return values;
  return (widened_.at(widened_count_++) = {backend.allocate<float>(given.rows, given.cols), values}).copy;
}

Features Call::widened(Features values) {
  if (values.type == ElementType::float32) return values;
  Array<float>& copy = widened_.at(widened_count_++).copy = backend.allocate<float>(values.rows, values.cols);
  backend.indexing->convert({values, copy});
  return copy;
}

View<const float> Call::weights(View<const float> given, int64_t rows) {
  const View<const float> values = input(given, "the weights", rows, any_size);
  require(values.cols >= 1, "the weights have no output channels");
  return values;
}

View<const int32_t> Call::table(View<const int32_t> given, int64_t rows, int64_t support_count) {
  const View<const int32_t> table = input(given, "the neighbour table", rows, any_size);
  require(table.cols >= 1, "the neighbour table has no columns");
  if (const auto* known = state.tables.find(table)) {
    // With more supports, its padding would be one of them.
    require(known->support_count == support_count, "the neighbour table was made for {} supports, not {}",
            known->support_count, support_count);
    return table;
  }
  const int64_t row = backend.indexing->find_bad_row(
      {table, support_count, may_defer_checks && given.memory == Memory::device});
  if (row < 0) return table;
  const std::vector<int32_t> entries = download(backend, table);
  const int32_t bad = *std::find_if(entries.begin() + row * table.cols, entries.end(),
                                    [&](int32_t entry) { return entry < -1 || entry > support_count; });
  fail(ErrorCode::invalid_argument,
       "row {} of the neighbour table has the index {}, out of range for {} supports (padding is -1 or {})",
       row, bad, support_count, support_count);
}

const Cells& Call::readers(View<const int32_t> table, int64_t support_count) {
  check_reversible(table);
  detail::PreparedTable* known = state.tables.find(table);
  if (known == nullptr) return readers_ = backend.indexing->reverse_table({table, support_count});
  if (!known->readers) known->readers = backend.indexing->reverse_table({table, support_count});
  return *known->readers;
}

const PackedMatrix& Call::packed(View<const float> weights, int64_t kernel_size) {
  const detail::PreparedWeights* known = state.weights.find(weights);
  if (known != nullptr && known->packed.kernel_size == kernel_size) return known->packed;
  return packed_ = backend.gemm->pack_weights({weights, kernel_size});
}

}  // namespace kpconv
