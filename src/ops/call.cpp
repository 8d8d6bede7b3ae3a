#include "ops/call.hpp"

#include <algorithm>

namespace kpconv {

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
  for (const Staged& staged : std::span(staged_).first(staged_count_)) {
    if (staged.direction != Direction::in) backend.copy(staged.copy, staged.given);
  }
}

View<float> Call::updated_channels(View<float> given, std::string_view name, int64_t count) {
  if (!given.present()) return {};
  check_matrix(backend, as_row(given), name, 1, count);
  return placed(as_row(given), Direction::both);
}

View<const float> Call::features(View<const float> given, int64_t rows) {
  const View<const float> values = input(given, "the features", rows, any_size);
  require(values.cols >= 1, "the features have no channels");
  return values;
}

View<const float> Call::gradient(View<const float> given, int64_t rows) {
  const View<const float> values = input(given, "the gradient", rows, any_size);
  require(values.cols >= 1, "the gradient has no channels");
  return values;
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
  const int64_t row = backend.indexing->find_bad_row({table, support_count});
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
