#pragma once

/// Checking a caller's arguments, and bringing them to where the back end can use them.

#include <string_view>
#include <type_traits>
#include <vector>

#include "core/context_state.hpp"
#include "core/views.hpp"

namespace kpconv {

constexpr int64_t any_size = -1;

void check_shape(int64_t rows, int64_t cols, std::string_view name, int64_t wanted_rows, int64_t wanted_cols);

/// Refuses a malformed view, one of another shape, and one too long for 32-bit indices.
template <class T>
void check_matrix(Backend& backend, View<T> view, std::string_view name, int64_t rows, int64_t cols) {
  check_view(backend, view, name);
  check_shape(view.rows, view.cols, name, rows, cols);
}

/// Refuses a table that is too large for `reverse_table`.
void check_reversible(View<const int32_t> table);

/// Refuses what is not a positive length whose square is an ordinary float.
float checked_length(double length, std::string_view name);

/// What `group_cells` takes for cells of this size.
float inverse_of_cell(double cell);

/// Checks that the lengths cover the rows, and writes their running sum to `room`.
CloudStarts cloud_starts(const Lengths& lengths, int64_t rows, std::string_view name,
                         std::vector<int64_t>& room);

/// A caller's array in the back end's memory: itself if it is there already, else a copy.
template <class T>
class Input {
 public:
  Input(Backend& backend, View<const T> given) : view_(given) {
    if (!given.present() || given.memory == backend.memory()) return;
    copy_ = upload(backend, given);
    view_ = copy_;
  }

  View<const T> operator*() const { return view_; }

 private:
  Array<T> copy_;
  View<const T> view_;
};

/// Calls `write(View<T>)` with room in the back end's memory, unless `out` has no rows, and leaves the result
/// in `out`.
template <class T, class Write>
void write_output(Backend& backend, View<T> out, const Write& write) {
  if (out.rows == 0) return;
  if (out.memory == backend.memory()) return write(out);
  auto room = backend.allocate<T>(out.rows, out.cols);
  write(room.view());
  backend.copy(bytes_of(room.view()), bytes_of(out));
}

/// An array to return to the caller.
template <class T>
Array<T> make_result(Context& context, Memory memory, int64_t rows, int64_t cols) {
  return memory == Memory::device ? context.allocate<T>(rows, cols) : Array<T>(rows, cols);
}

}  // namespace kpconv
