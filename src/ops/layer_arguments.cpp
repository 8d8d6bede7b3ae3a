#include "ops/layer_arguments.hpp"

#include <algorithm>
#include <limits>

namespace kpconv {

void check_features(Backend& backend, View<const float> features, int64_t rows) {
  check_matrix(backend, features, "the features", rows, any_size);
  require(features.cols >= 1, "the features have no channels");
}

void check_weights(Backend& backend, View<const float> weights, int64_t rows) {
  check_matrix(backend, weights, "the weights", rows, any_size);
  require(weights.cols >= 1, "the weights have no output channels");
}

void check_padding(Padding padding) {
  require(padding == Padding::zero || padding == Padding::ignored, "unknown padding");
}

Input<int32_t> checked_table(Backend& backend, View<const int32_t> table, int64_t rows,
                             int64_t support_count) {
  check_matrix(backend, table, "the neighbour table", rows, any_size);
  require(table.cols >= 1, "the neighbour table has no columns");
  Input<int32_t> input(backend, table);
  const int64_t row = backend.find_bad_row(*input, support_count);
  if (row >= 0) {
    const std::vector<int32_t> entries = download(backend, *input);
    const int32_t bad = *std::find_if(entries.begin() + row * table.cols, entries.end(),
                                      [&](int32_t entry) { return entry < -1 || entry > support_count; });
    fail(ErrorCode::invalid_argument,
         "row {} of the neighbour table has the index {}, out of range for {} supports (padding is -1 or {})",
         row, bad, support_count, support_count);
  }
  return input;
}

void check_reversible(Backend& backend, View<const int32_t> table) {
  check_matrix(backend, table, "the neighbour table", any_size, any_size);
  require(table.rows * table.cols <= std::numeric_limits<int32_t>::max(),
          "the neighbour table has {} entries, but a gradient needs fewer than 2^31",
          table.rows * table.cols);
}

}  // namespace kpconv
