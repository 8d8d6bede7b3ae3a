#pragma once

#include <array>
#include <cstring>
#include <tuple>
#include <type_traits>

#include <kpconv/array.hpp>

#include "core/backend/arrays.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"

namespace kpconv::gpu {

/// A kernel's arguments, as the addresses and sizes that CUDA and OpenCL both take. An array becomes its
/// buffer, a view its buffer and stride, and a tuple its elements. A number must have its parameter's type.
class Arguments {
 public:
  static constexpr int capacity = 40;

  template <class... Values>
  explicit Arguments(const Values&... values) {
    (add(values), ...);
  }

  int count() const { return count_; }
  void* address(int index) { return &values_[index]; }
  size_t size(int index) const { return sizes_[index]; }

 private:
  template <class T>
  requires std::is_arithmetic_v<T> || std::is_pointer_v<T>
  void add(T value) {
    constexpr size_t size = sizeof(T);
    static_assert(size == 4 || size == 8);
    std::memcpy(&values_.at(count_), &value, size);
    sizes_[count_++] = size;
  }

  template <class T>
  void add(const Array<T>& array) {
    add(array.data());
  }

  template <class T>
  void add(const View<T>& view) {
    add(view.data);
    add(view.stride);
  }

  /// The portable kernels have only float32.
  template <class Void>
  void add(const TypedView<Void>& view) {
    add(view.floats());
  }

  template <class... Parts>
  void add(const std::tuple<Parts...>& parts) {
    std::apply([this](const auto&... part) { (this->add(part), ...); }, parts);
  }

  std::array<uint64_t, capacity> values_{};
  std::array<size_t, capacity> sizes_{};
  int count_ = 0;
};

/// Row counts fit 31 bits, and kernels take them as `int`.
template <class Matrix>
int row_count(const Matrix& view) {
  return static_cast<int>(view.rows);
}

/// Kernels count a layer's sizes in `int`, with room to round them up.
inline int layer_size(int64_t size) {
  if (size > int64_t{1} << 30) {
    fail(ErrorCode::unsupported, "a layer with a size of {} is too large for a GPU; use the CPU", size);
  }
  return static_cast<int>(size);
}

}  // namespace kpconv::gpu
