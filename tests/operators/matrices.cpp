#include "operators/matrices.hpp"

#include <random>

#include "net/file/safetensors.hpp"
#include "support/catch.hpp"

namespace kpconv::test {
namespace {

template <class Matrix>
void check_same_rows(const Matrix& found, const Matrix& expected) {
  REQUIRE(found.rows() == expected.rows());
  REQUIRE(found.cols() == expected.cols());
  Eigen::Index row = 0;
  while (row < found.rows() && found.row(row) == expected.row(row)) ++row;
  if (row < found.rows())
    FAIL_CHECK("row " << row << " is\n" << found.row(row) << "\nnot\n" << expected.row(row));
}

template <class T>
RowMatrix<T> as_matrix(const std::vector<int64_t>& shape, const std::vector<T>& values) {
  const int64_t cols = shape.size() > 1 ? shape.back() : 1;
  return Eigen::Map<const RowMatrix<T>>(values.data(), std::ssize(values) / cols, cols);
}

}  // namespace

Floats column(std::initializer_list<float> values) {
  return Eigen::Map<const Floats>(values.begin(), std::ssize(values), 1);
}

Floats on_x_axis(std::initializer_list<float> positions) {
  Floats points = Floats::Zero(std::ssize(positions), 3);
  points.col(0) = column(positions);
  return points;
}

Ints table(std::initializer_list<std::initializer_list<int32_t>> rows) { return Ints(rows); }

Floats random_floats(int64_t rows, int64_t cols, float reach, unsigned seed) {
  std::mt19937 generator(seed);
  Floats values(rows, cols);
  for (float& value : values.reshaped())
    value = std::uniform_real_distribution<float>(-reach, reach)(generator);
  return values;
}

Ints random_table(int64_t rows, int64_t cols, int32_t supports, unsigned seed) {
  std::mt19937 generator(seed);
  Ints entries(rows, cols);
  for (int64_t row = 0; row < rows; ++row) {
    for (int32_t& entry : entries.row(row)) {
      const bool padding = row % 7 == 6 || (row % 2 == 1 && generator() % 4 == 0);
      entry = padding ? (generator() % 2 == 0 ? -1 : supports) : static_cast<int32_t>(generator() % supports);
    }
  }
  return entries;
}

void check_close(const Floats& found, const Doubles& expected) {
  REQUIRE(found.rows() == expected.rows());
  REQUIRE(found.cols() == expected.cols());
  REQUIRE(found.allFinite());
  if (found.size() == 0) return;
  CHECK((found.cast<double>() - expected).cwiseAbs().maxCoeff() <= 1e-4 * expected.cwiseAbs().maxCoeff());
}

void check_close(const Floats& found, const Floats& expected) {
  check_close(found, Doubles(expected.cast<double>()));
}

void check_equal(const Ints& found, const Ints& expected) { check_same_rows(found, expected); }
void check_equal(const Floats& found, const Floats& expected) { check_same_rows(found, expected); }

bool Example::has(const std::string& name) const { return SafetensorsFile(path_).has(name); }

Floats Example::floats(const std::string& name) const {
  const Tensor tensor = SafetensorsFile(path_).floats(name);
  return as_matrix(tensor.shape, tensor.values);
}

Ints Example::ints(const std::string& name) const {
  const IntegerTensor tensor = SafetensorsFile(path_).integers(name);
  return as_matrix(tensor.shape, tensor.values);
}

Lengths Example::lengths(const std::string& name) const {
  const std::vector<int32_t> values = SafetensorsFile(path_).integers(name).values;
  return {values.begin(), values.end()};
}

std::string Example::option(const std::string& name) const {
  return Metadata(SafetensorsFile(path_).metadata())[name];
}

}  // namespace kpconv::test
