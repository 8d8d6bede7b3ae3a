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

/// Refuses what is not a positive length whose square is an ordinary float.
float checked_length(double length, std::string_view name);

/// What `Backend::group_cells` takes for cells of this size.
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

/// Room in the back end's memory for a result. It is absent if the caller's array is.
template <class T>
class Output {
 public:
  Output(Backend& backend, View<T> given) : backend_(backend), given_(given) {
    if (given.present() && given.memory != backend.memory())
      staged_ = backend.allocate<T>(given.rows, given.cols);
  }

  View<T> operator*() { return staged_.view().present() ? staged_.view() : given_; }

  /// Begins with the caller's values, for a result that updates them.
  void fetch() {
    if (staged_.size() > 0) backend_.copy(bytes_of(View<const T>(given_)), bytes_of(staged_.view()));
  }

  /// Leaves the result in the caller's array.
  void deliver() const {
    if (staged_.size() > 0) backend_.copy(bytes_of(staged_.view()), bytes_of(given_));
  }

 private:
  Backend& backend_;
  View<T> given_;
  Array<T> staged_;
};

/// Calls `write(View<T>)` with such room, unless it has no rows, and delivers the result.
template <class T, class Write>
void write_output(Backend& backend, View<T> out, const Write& write) {
  if (out.rows == 0) return;
  Output<T> room(backend, out);
  write(*room);
  room.deliver();
}

/// An array to return to the caller.
template <class T>
Array<T> make_result(Context& context, Memory memory, int64_t rows, int64_t cols) {
  return memory == Memory::device ? context.allocate<T>(rows, cols) : Array<T>(rows, cols);
}

}  // namespace kpconv
