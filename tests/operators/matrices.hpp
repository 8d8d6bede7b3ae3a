#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>

#include <kpconv/eigen.hpp>
#include <kpconv/kpconv.hpp>

namespace kpconv::test {

using Floats = RowMatrix<float>;
using Doubles = RowMatrix<double>;
using Ints = RowMatrix<std::int32_t>;

template <class T>
View<const T> view(const RowMatrix<T>& matrix) {
  return {matrix.data(), matrix.rows(), matrix.cols()};
}

Floats on_x_axis(std::initializer_list<float> positions);
Floats column(std::initializer_list<float> values);
Ints table(std::initializer_list<std::initializer_list<std::int32_t>> rows);

/// Uniform in `[-reach, reach]`.
Floats random_floats(std::int64_t rows, std::int64_t cols, float reach, unsigned seed);

/// Any index below `supports`, with both kinds of padding scattered through the rows and every seventh row
/// empty.
Ints random_table(std::int64_t rows, std::int64_t cols, std::int32_t supports, unsigned seed);

/// The largest error may be 1e-4 of the largest expected magnitude, as for the worked examples.
void check_close(const Floats& found, const Doubles& expected);
void check_close(const Floats& found, const Floats& expected);

/// Reports the first row that differs.
void check_equal(const Ints& found, const Ints& expected);
void check_equal(const Floats& found, const Floats& expected);

/// A safetensors file of worked examples. Leading dimensions become rows, and a vector becomes a column.
class Example {
 public:
  explicit Example(std::filesystem::path path) : path_(std::move(path)) {}
  bool has(const std::string& name) const;
  Floats floats(const std::string& name) const;
  Ints ints(const std::string& name) const;
  Lengths lengths(const std::string& name) const;
  /// Empty if there is no such option.
  std::string option(const std::string& name) const;

 private:
  std::filesystem::path path_;
};

}  // namespace kpconv::test
