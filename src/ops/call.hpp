#pragma once

#include <array>

#include "ops/any_type.hpp"
#include "ops/arguments.hpp"

namespace kpconv {

/// One call of a public operator. Each method checks one of the caller's arrays and returns it in the back
/// end's memory, so an operator names each argument once, in the struct that its kernel gets.
///
/// `name` is for messages, and a size may be `any_size`. What is returned lives as long as the call.
class Call {
 public:
  explicit Call(Context& caller) : context(caller), state(state_of(caller)), backend(state.backend()) {}

  template <class T>
  View<const T> input(View<const T> given, std::string_view name, int64_t rows, int64_t cols) {
    check_matrix(backend, given, name, rows, cols);
    return placed(given, Direction::in);
  }

  /// `finish` leaves the result in the caller's array.
  template <class T>
  View<T> output(View<T> given, std::string_view name, int64_t rows, int64_t cols) {
    check_matrix(backend, given, name, rows, cols);
    return placed(given, Direction::out);
  }

  /// An output whose size the call has found, as a new array in `memory`.
  template <class T>
  View<T> result(Memory memory, int64_t rows, int64_t cols, Array<T>& array) {
    array = make_result<T>(context, memory, rows, cols);
    return placed(array.view(), Direction::out);
  }

  /// An input if `T` is const, and else an output. It may be absent.
  template <class T>
  View<T> optional(View<T> given, std::string_view name, int64_t rows, int64_t cols) {
    if (!given.present()) return {};
    check_matrix(backend, given, name, rows, cols);
    return placed(given, std::is_const_v<T> ? Direction::in : Direction::out);
  }

  /// The same for a value for each channel, given as one row or one dense column. Returns it as a row.
  template <class T>
  View<T> channels(View<T> given, std::string_view name, int64_t count) {
    return optional(as_row(given), name, 1, count);
  }

  /// The same for values that are read and then written.
  View<float> updated_channels(View<float> given, std::string_view name, int64_t count);

  View<const float> points(View<const float> given, std::string_view name) {
    return input(given, name, any_size, 3);
  }

  /// Arrays of this type will reach the back end as they are, if it has typed kernels for them. Any other
  /// 16-bit array goes through a copy in float32.
  void keep(ElementType type) {
    if (type != ElementType::float32 && backend.has_typed_kernels(type)) kept_type_ = type;
  }

  Features input(Features given, std::string_view name, int64_t rows, int64_t cols);
  FeaturesOut output(FeaturesOut given, std::string_view name, int64_t rows, int64_t cols);
  /// An input that the call has taken, in float32.
  Features widened(Features values);

  /// With a channel at least.
  template <class Matrix>
  Matrix features(Matrix given, int64_t rows = any_size) {
    const Matrix values = input(given, "the features", rows, any_size);
    require(values.cols >= 1, "the features have no channels");
    return values;
  }

  template <class Matrix>
  Matrix gradient(Matrix given, int64_t rows = any_size) {
    const Matrix values = input(given, "the gradient", rows, any_size);
    require(values.cols >= 1, "the gradient has no channels");
    return values;
  }

  View<const float> weights(View<const float> given, int64_t rows);

  /// Refuses an entry that is neither a support nor padding.
  View<const int32_t> table(View<const int32_t> given, int64_t rows, int64_t support_count);

  /// The reverse of a table that the call has taken. Once in a call.
  const Cells& readers(View<const int32_t> table, int64_t support_count);

  /// Weights that the call has taken, as the back end's GEMMs read them. Once in a call.
  const PackedMatrix& packed(View<const float> weights, int64_t kernel_size);

  /// Takes those of a layer's features, weights and bias that are wanted.
  any_type::Gradients gradients(Features features, View<const float> weights, const any_type::Gradients& out);

  void finish();
  /// The same after it has summed the bias's gradient, if that is wanted.
  void finish_with_bias(Features gradient, View<float> bias);

  Context& context;
  detail::ContextState& state;
  Backend& backend;
  bool may_defer_checks = true;

 private:
  enum class Direction { in, out, both };

  /// A caller's array that is not in the back end's memory, and its copy there.
  struct Staged {
    View<std::byte> given;
    Array<std::byte> copy;
    Direction direction;
  };

  /// A 16-bit array's copy in float32.
  struct Widened {
    Array<float> copy;
    FeaturesOut out;  ///< Absent for an input.
  };

  template <class T>
  static View<T> as_row(View<T> values) {
    return values.cols == 1 && values.stride == 1 ? View<T>(values.data, 1, values.rows, values.memory)
                                                  : values;
  }

  template <class T>
  View<T> placed(View<T> given, Direction direction) {
    if (given.memory == backend.memory()) return given;
    return {static_cast<T*>(stage(bytes_of(given), direction)), given.rows, given.cols, backend.memory()};
  }

  void* stage(View<const std::byte> given, Direction direction);

  // Not a vector, since a warm call allocates nothing on the host.
  std::array<Staged, 16> staged_;
  size_t staged_count_ = 0;
  ElementType kept_type_ = ElementType::float32;
  std::array<Widened, 4> widened_;
  size_t widened_count_ = 0;
  Cells readers_;
  PackedMatrix packed_;
};

}  // namespace kpconv
