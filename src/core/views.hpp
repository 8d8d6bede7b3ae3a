#pragma once

#include <cstring>
#include <string_view>
#include <type_traits>
#include <vector>

#include "core/backend/backend.hpp"
#include "core/fail.hpp"

namespace kpconv {

/// Refuses a view that is malformed, or in memory that this back end does not have.
template <class T>
void check_view(Backend& backend, View<T> view, std::string_view name) {
  require(view.rows >= 0 && view.cols >= 0, "the shape of {} is negative: [{}, {}]", name, view.rows,
          view.cols);
  require(view.stride >= view.cols, "the stride of {} is {}, less than the width of {}", name, view.stride,
          view.cols);
  require(view.data != nullptr || view.rows == 0 || view.cols == 0, "the pointer of {} is null", name);
  require(view.memory == Memory::host || backend.memory() == Memory::device,
          "the memory of {} is on a device, but this context runs on the CPU", name);
}

using detail::bytes_of;

template <class T>
bool same_view(View<T> a, View<T> b) {
  return a.data == b.data && a.rows == b.rows && a.cols == b.cols && a.stride == b.stride &&
         a.memory == b.memory;
}

/// A vector as a host matrix.
template <class Vector>
auto view_of(Vector& values, int64_t cols = 1) {
  return View<std::remove_pointer_t<decltype(values.data())>>(values.data(), std::ssize(values) / cols, cols);
}

inline void copy_on_host(View<const std::byte> from, View<std::byte> to) {
  if (from.rows == 0 || from.cols == 0) return;
  if (from.stride == from.cols && to.stride == to.cols) {
    std::memcpy(to.data, from.data, from.rows * from.cols);
    return;
  }
  for (int64_t row = 0; row < from.rows; ++row) std::memcpy(to.row(row), from.row(row), from.cols);
}

template <class T>
Array<std::remove_const_t<T>> upload(Backend& backend, View<T> from) {
  auto to = backend.allocate<std::remove_const_t<T>>(from.rows, from.cols);
  backend.copy(bytes_of(from), bytes_of(to.view()));
  return to;
}

template <class T>
std::vector<std::remove_const_t<T>> download(Backend& backend, View<T> from) {
  std::vector<std::remove_const_t<T>> values(from.rows * from.cols);
  if (!values.empty()) backend.copy(bytes_of(from), bytes_of(view_of(values, from.cols)));
  return values;
}

}  // namespace kpconv
