#pragma once

#include <memory>

#include "core/backend/backend.hpp"
#include "core/threads.hpp"

namespace kpconv::cpu {

constexpr int64_t cache_line_floats = 16;

/// Vector loops read and write up to this many elements past the end of their data.
constexpr int64_t vector_slack = 32;

struct RowKernels;
struct GeometryKernels;
struct FeatureKernels;

/// What every algorithm works with: threads, scratch memory, and the kernels of one instruction set.
struct Workspace {
  const Threads& threads;
  std::shared_ptr<detail::Allocator> arena;
  const RowKernels& row_loops;
  const GeometryKernels& geometry;
  const FeatureKernels& features;

  template <class T>
  Array<T> allocate(int64_t rows, int64_t cols = 1) const {
    return detail::Access::make<Array<T>>(arena, rows, cols);
  }
};

template <class T>
View<T> rows_of(View<T> view, int64_t begin, int64_t end) {
  return {view.row(begin), end - begin, view.cols, view.stride};
}

/// A `Target` as the kernels take it.
struct FloatTarget {
  View<float> values;
  bool add = false;
};

inline FloatTarget floats_of(Target target) { return {target.values.floats(), target.add}; }
inline Epilogue epilogue_of(FloatTarget target) { return epilogue_of(Target{target.values, target.add}); }

}  // namespace kpconv::cpu
