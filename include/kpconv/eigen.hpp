#pragma once

/// Eigen matrices as arguments, and results as Eigen matrices. Only this header needs Eigen. The rules of
/// <kpconv/kpconv.hpp> hold.

#include <cstdint>
#include <type_traits>

#include <Eigen/Core>

#include <kpconv/array.hpp>
#include <kpconv/error.hpp>

namespace kpconv {

/// The library's own layout: a point or a feature vector in each row, and each row contiguous.
template <class T>
using RowMatrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

namespace detail {

/// An Eigen expression that converts to a `View`. It must outlive that view.
template <class T>
class EigenInput {
 public:
  template <class Derived>
  explicit EigenInput(const Eigen::MatrixBase<Derived>& expression) {
    if constexpr ((Derived::Flags & Eigen::DirectAccessBit) != 0) {
      const Derived& matrix = expression.derived();
      if ((matrix.colStride() == 1 || matrix.cols() == 1) && matrix.rowStride() >= matrix.cols()) {
        view_ = {matrix.data(), matrix.rows(), matrix.cols(), matrix.rowStride()};
        return;
      }
    }
    copy_ = expression;
    view_ = {copy_.data(), copy_.rows(), copy_.cols()};
  }

  EigenInput(const EigenInput&) = delete;
  EigenInput& operator=(const EigenInput&) = delete;

  operator View<const T>() const { return view_; }

 private:
  RowMatrix<T> copy_;
  View<const T> view_;
};

}  // namespace detail

/// Passes any matrix or expression as an input: `radius_search(context, input(queries), input(supports), 0.5,
/// 32)`. It is copied only if its rows are not contiguous. Pass a `Matrix3Xf` as `input(points.transpose())`,
/// which copies nothing. The result converts to a `View`, and must outlive it.
template <class Derived>
auto input(const Eigen::MatrixBase<Derived>& expression) {
  return detail::EigenInput<typename Derived::Scalar>(expression);
}

/// Passes a row-major matrix, block or map, already of the right size, as an output.
template <class Matrix>
auto output(Matrix&& matrix) {
  using Plain = std::remove_reference_t<Matrix>;
  static_assert(Plain::ColsAtCompileTime == 1 || (Plain::IsRowMajor && Plain::InnerStrideAtCompileTime == 1),
                "an output's rows must be contiguous: use kpconv::RowMatrix");
  return View<typename Plain::Scalar>(matrix.data(), matrix.rows(), matrix.cols(), matrix.rowStride());
}

/// A result in host memory as an Eigen matrix, with no copy. Throws `invalid_argument` for one on a device.
template <class T>
Eigen::Map<const RowMatrix<T>> as_eigen(const Array<T>& array) {
  if (array.memory() != Memory::host) {
    throw Error(ErrorCode::invalid_argument, "the array is on a device; copy it with Context::to_host first");
  }
  return {array.data(), array.rows(), array.cols()};
}

/// The same for a temporary result, which has to be copied.
template <class T>
RowMatrix<T> as_eigen(Array<T>&& array) {
  return as_eigen(static_cast<const Array<T>&>(array));
}

}  // namespace kpconv
