#pragma once

/// Matrices in a back end's own memory, for the tests that call its methods.

#include "core/context_state.hpp"
#include "core/views.hpp"
#include "operators/matrices.hpp"
#include "support/catch.hpp"

namespace kpconv::test {

inline Backend& backend_of(Context& context) { return state_of(context).backend(); }

/// A copy of a matrix, with `gap` guarded columns after each row and a guarded row at the end. A matrix with
/// no columns gives an absent view.
template <class T>
class Placed {
 public:
  Placed(Context& context, const RowMatrix<T>& content, int64_t gap = 0)
      : context_(context), rows_(content.rows()), cols_(content.cols()) {
    if (cols_ == 0) return;
    std::vector<T> all((rows_ + 1) * (cols_ + gap), guard);
    for (int64_t row = 0; row < rows_; ++row)
      std::copy_n(content.data() + row * cols_, cols_, all.data() + row * (cols_ + gap));
    all_ = upload(backend_of(context), view_of(all, cols_ + gap));
  }

  View<T> operator*() {
    return cols_ == 0 ? View<T>() : View<T>(all_.data(), rows_, cols_, all_.cols(), all_.memory());
  }

  /// Also checks the guards.
  RowMatrix<T> read() {
    RowMatrix<T> content(rows_, cols_);
    if (cols_ == 0) return content;
    const std::vector<T> all = download(backend_of(context_), all_.view());
    int64_t stray_writes = 0;
    for (int64_t row = 0; row <= rows_; ++row) {
      for (int64_t c = 0; c < all_.cols(); ++c) {
        const T value = all[row * all_.cols() + c];
        if (row < rows_ && c < cols_) {
          content(row, c) = value;
        } else {
          stray_writes += value != guard;
        }
      }
    }
    CHECK(stray_writes == 0);
    return content;
  }

 private:
  static constexpr T guard = 12345678;
  Context& context_;
  int64_t rows_;
  int64_t cols_;
  Array<T> all_;
};

/// How a test lays out its matrices, and whether its results add to what is there.
struct Layout {
  int64_t gap = 0;
  bool add = false;
};

inline constexpr Layout layouts[] = {{0, false}, {3, true}};

/// Room for a result that should be `expected`. It begins as NaN, or as other numbers if it is to be added
/// to.
class Result {
 public:
  Result(Context& context, const Doubles& expected, Layout layout = {});
  View<float> operator*() { return *placed_; }
  Target target() { return {*placed_, add_}; }

  /// Compares, and returns what was found.
  Floats check();

 private:
  bool add_;
  Floats before_;
  Doubles expected_;
  Placed<float> placed_;
};

/// `run` must give the same bits on any number of threads.
void check_same_on_any_threads(const std::function<std::vector<Floats>(Context&)>& run);

}  // namespace kpconv::test
