#include "ops/arguments.hpp"

#include <limits>

namespace kpconv {

void check_shape(int64_t rows, int64_t cols, std::string_view name, int64_t wanted_rows,
                 int64_t wanted_cols) {
  if ((wanted_rows != any_size && rows != wanted_rows) || (wanted_cols != any_size && cols != wanted_cols)) {
    const auto text = [](int64_t size) { return size == any_size ? "any" : fmt::to_string(size); };
    fail(ErrorCode::invalid_argument, "the shape of {} is [{}, {}], but must be [{}, {}]", name, rows, cols,
         text(wanted_rows), text(wanted_cols));
  }
  constexpr int64_t maximum = std::numeric_limits<int32_t>::max() - 1024;
  require(rows <= maximum && cols <= maximum, "the shape of {} is [{}, {}], but neither side may exceed {}",
          name, rows, cols, maximum);
}

void check_reversible(View<const int32_t> table) {
  require(table.cols <= 0 || table.rows <= std::numeric_limits<int32_t>::max() / table.cols,
          "the neighbour table has {} x {} entries, but a gradient needs fewer than 2^31", table.rows,
          table.cols);
}

float checked_length(double length, std::string_view name) {
  require(length > 0, "the {} must be positive, but is {}", name, length);
  require(length >= 1e-18 && length <= 1e18, "the {} must be between 1e-18 and 1e18, but is {}", name,
          length);
  return static_cast<float>(length);
}

float inverse_of_cell(double cell) {
  checked_length(cell, "cell size");
  return static_cast<float>(1 / cell);
}

CloudStarts cloud_starts(const Lengths& lengths, int64_t rows, std::string_view name,
                         std::vector<int64_t>& room) {
  room.assign(1, 0);
  if (lengths.empty()) room.push_back(rows);
  for (const int64_t length : lengths) {
    require(length >= 0 && length <= rows, "the {} include {}, but there are {} points", name, length, rows);
    room.push_back(room.back() + length);
  }
  require(room.back() == rows, "the {} sum to {}, but there are {} points", name, room.back(), rows);
  return room;
}

}  // namespace kpconv
