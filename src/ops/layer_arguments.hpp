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

/// Room in the back end's memory for one of a call's several results. It is absent if the caller's array is.
class Output {
 public:
  Output(Backend& backend, View<float> given) : backend_(backend), given_(given) {
    if (given.present() && given.memory != backend.memory())
      staged_ = backend.allocate<float>(given.rows, given.cols);
  }

  View<float> operator*() { return staged_.view().present() ? staged_.view() : given_; }

  /// Begins with the caller's values, for a result that updates them.
  void fetch() {
    if (staged_.size() > 0) backend_.copy(bytes_of(View<const float>(given_)), bytes_of(staged_.view()));
  }

  /// Leaves the result in the caller's array.
  void deliver() const {
    if (staged_.size() > 0) backend_.copy(bytes_of(staged_.view()), bytes_of(given_));
  }

 private:
  Backend& backend_;
  View<float> given_;
  Array<float> staged_;
};

}  // namespace kpconv
