#pragma once

/// The arguments that the operators on features have in common.

#include "ops/arguments.hpp"

namespace kpconv {

void check_features(Backend& backend, View<const float> features, int64_t rows);
void check_weights(Backend& backend, View<const float> weights, int64_t rows);
void check_padding(Padding padding);

/// Refuses an entry that is neither a support nor padding.
Input<int32_t> checked_table(Backend& backend, View<const int32_t> table, int64_t rows,
                             int64_t support_count);

/// Refuses a table that is too large for `Backend::reverse_table`.
void check_reversible(Backend& backend, View<const int32_t> table);

/// As `check_matrix`, for an argument that may be absent.
template <class T>
void check_optional(Backend& backend, View<T> view, std::string_view name, int64_t rows, int64_t cols) {
  if (view.present()) check_matrix(backend, view, name, rows, cols);
}

/// An optional value for each channel, given as one row or one dense column. Returns it as a row.
template <class T>
View<T> checked_row(Backend& backend, View<T> values, std::string_view name, int64_t channels) {
  if (values.cols == 1 && values.stride == 1) values = {values.data, 1, values.rows, values.memory};
  check_optional(backend, values, name, 1, channels);
  return values;
}

}  // namespace kpconv
