#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <kpconv/export.hpp>

namespace kpconv {

/// Where an array lives. `device` is the device of the context that it is passed to.
enum class Memory { host, device };

/// The number of points of each cloud in a batch of stacked clouds. Empty means one cloud.
using Lengths = std::vector<std::int64_t>;

/// A row-major matrix that someone else owns. A default view is absent, which is how optional arguments are
/// left out.
///
/// On CUDA, a device view holds an ordinary device pointer. On OpenCL it holds an opaque handle, which only
/// an `Array` can supply and which must not be offset.
template <class T>
struct View {
  T* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t cols = 0;
  std::int64_t stride = 0;  ///< Elements from one row to the next; at least `cols`.
  Memory memory = Memory::host;

  /// An absent view.
  View() = default;

  /// Rows that follow each other without a gap.
  View(T* first, std::int64_t row_count, std::int64_t col_count, Memory where = Memory::host)
      : View(first, row_count, col_count, col_count, where) {}

  /// Rows with a gap: the points of a `pcl::PointXYZI` buffer are `{&points[0].x, n, 3, 8}`.
  View(T* first, std::int64_t row_count, std::int64_t col_count, std::int64_t row_stride,
       Memory where = Memory::host)
      : data(first), rows(row_count), cols(col_count), stride(row_stride), memory(where) {}

  /// A view for writing converts to one for reading.
  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  View(const View<U>& other) : View(other.data, other.rows, other.cols, other.stride, other.memory) {}

  /// False for a default view. A matrix with columns and no rows is present.
  bool present() const { return cols != 0 || rows != 0; }

  /// Element access, for host memory only. Indices are not checked.
  T* row(std::int64_t index) const { return data + index * stride; }
  T& operator()(std::int64_t row_index, std::int64_t col = 0) const { return row(row_index)[col]; }
};

namespace detail {

struct Access;

template <class T>
auto bytes_of(View<T> view) {
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  constexpr auto size = static_cast<std::int64_t>(sizeof(T));
  return View<Byte>(reinterpret_cast<Byte*>(view.data), view.rows, view.cols * size, view.stride * size,
                    view.memory);
}

class KPCONV_API Allocator {
 public:
  virtual ~Allocator() = default;
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* block) noexcept = 0;
  virtual Memory memory() const noexcept = 0;
};

/// Throws if the size is negative or past what can be addressed. An empty matrix gets a null pointer.
KPCONV_API void* allocate_matrix(Allocator& allocator, std::int64_t rows, std::int64_t cols,
                                 std::size_t element_size);

KPCONV_API const std::shared_ptr<Allocator>& heap_allocator();

}  // namespace detail

/// A dense row-major matrix that owns its memory, on the host or on a device. It moves but does not copy, and
/// may outlive the context that made it.
template <class T>
class Array {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  /// No rows, no columns and no memory, which is also what a move leaves behind.
  Array() = default;

  /// Uninitialised host memory. `Context::allocate` gives device memory. Throws `invalid_argument` for a
  /// negative size, and `out_of_memory`.
  Array(std::int64_t rows, std::int64_t cols) : Array(detail::heap_allocator(), rows, cols) {}

  Array(Array&& other) noexcept
      : allocator_(std::move(other.allocator_)), view_(std::exchange(other.view_, {})) {}

  Array& operator=(Array other) noexcept {
    std::swap(allocator_, other.allocator_);
    std::swap(view_, other.view_);
    return *this;
  }

  ~Array() {
    if (view_.data != nullptr) allocator_->release(view_.data);
  }

  /// The shape, the number of elements, and where they are.
  std::int64_t rows() const { return view_.rows; }
  std::int64_t cols() const { return view_.cols; }
  std::int64_t size() const { return view_.rows * view_.cols; }
  Memory memory() const { return view_.memory; }
  T* data() { return view_.data; }
  const T* data() const { return view_.data; }

  /// The whole matrix, valid while the array or the one that it is moved to lives.
  View<T> view() { return view_; }
  View<const T> view() const { return view_; }
  operator View<T>() & { return view_; }
  operator View<const T>() const& { return view_; }

  /// Element access, for host memory only. Indices are not checked.
  T& operator()(std::int64_t row, std::int64_t col = 0) { return view_(row, col); }
  const T& operator()(std::int64_t row, std::int64_t col = 0) const { return view_(row, col); }
  T* begin() { return data(); }
  T* end() { return data() + size(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }

 private:
  friend class Context;
  friend struct detail::Access;

  Array(std::shared_ptr<detail::Allocator> allocator, std::int64_t rows, std::int64_t cols)
      : allocator_(std::move(allocator)),
        view_(static_cast<T*>(detail::allocate_matrix(*allocator_, rows, cols, sizeof(T))), rows, cols,
              allocator_->memory()) {}

  std::shared_ptr<detail::Allocator> allocator_;
  View<T> view_;
};

}  // namespace kpconv
