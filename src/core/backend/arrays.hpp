#pragma once

/// The arrays that the operators of several families take.

#include <span>
#include <type_traits>

#include <kpconv/array.hpp>

#include "core/numbers.hpp"

namespace kpconv {

enum class ElementType { float32, float16, bfloat16 };

const char* name_of(ElementType type);

/// Throws `unsupported`.
[[noreturn]] void refuse_element_type(ElementType type);

inline int64_t size_of(ElementType type) { return type == ElementType::float32 ? 4 : 2; }

/// For typed kernels, where only the device knows how many of an array's rows are in use.
struct LiveRows {
  const int32_t* count = nullptr;
  int64_t usual = 0;  ///< What to choose tiles for.
};

/// A `View` of features or of their gradient, whose element type is known at run time. Positions, parameters
/// and statistics are always float32.
template <class Void>
struct TypedView {
  using Float = std::conditional_t<std::is_const_v<Void>, const float, float>;

  Void* data = nullptr;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t stride = 0;
  Memory memory = Memory::host;
  ElementType type = ElementType::float32;

  // For a typed kernel's output.
  LiveRows live;
  int32_t* status = nullptr;  ///< Gets `pass_overflowed` if a value is not finite in its type.

  TypedView() = default;

  using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  TypedView(View<Byte> view, ElementType element)
      : data(view.data),
        rows(view.rows),
        cols(view.cols / size_of(element)),
        stride(view.stride / size_of(element)),
        memory(view.memory),
        type(element) {}

  View<Byte> bytes() const {
    return {static_cast<Byte*>(data), rows, cols * size_of(type), stride * size_of(type), memory};
  }

  template <class T>
  requires std::is_convertible_v<T*, Float*> TypedView(View<T> view)
      : data(view.data), rows(view.rows), cols(view.cols), stride(view.stride), memory(view.memory) {}

  TypedView(std::conditional_t<std::is_const_v<Void>, const Array<float>, Array<float>>& array)
      : TypedView(array.view()) {}

  /// A view for writing converts to one for reading.
  template <class Other>
  requires std::is_same_v<const Other, Void> TypedView(TypedView<Other> other)
      : data(other.data),
        rows(other.rows),
        cols(other.cols),
        stride(other.stride),
        memory(other.memory),
        type(other.type) {}

  bool present() const { return cols != 0 || rows != 0; }

  /// For a kernel that has only float32. Throws `unsupported` for another type.
  View<Float> floats() const {
    if (type != ElementType::float32) refuse_element_type(type);
    return {static_cast<Float*>(data), rows, cols, stride, memory};
  }
};

using Features = TypedView<const void>;
using FeaturesOut = TypedView<void>;

/// Where a result goes: it replaces what is there, or is added to it.
struct Target {
  FeaturesOut values;
  bool add = false;
};

/// The first row of each cloud of a batch, then the number of rows. In host memory.
using CloudStarts = std::span<const int64_t>;

struct Batch {
  View<const float> points;
  CloudStarts starts;
  LiveRows live;  ///< Only of one cloud that has been subsampled.

  int64_t clouds() const { return std::ssize(starts) - 1; }
};

/// Rows in groups: the finite points of a batch by cell, or the rows of a table by the support that they
/// name.
struct Cells {
  int64_t count = 0;
  Array<int32_t> members;  ///< Input rows, cell by cell and ascending in each. May be longer than needed.
  Array<int32_t> starts;   ///< Where each cell begins in `members`: `count + 1` entries or more.
};

}  // namespace kpconv
