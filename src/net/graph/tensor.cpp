#include "net/graph/tensor.hpp"

namespace kpconv {

int64_t element_count(const std::vector<int64_t>& shape) {
  constexpr int64_t maximum = int64_t{1} << 46;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || (size > 0 && count > maximum / size)) return -1;
    count *= size;
  }
  return count;
}

Tensor transposed(const Tensor& matrix) {
  const int64_t rows = matrix.shape[0];
  const int64_t cols = matrix.shape[1];
  Tensor result{{cols, rows}, std::vector<float>(matrix.values.size())};
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t col = 0; col < cols; ++col)
      result.values[col * rows + row] = matrix.values[row * cols + col];
  }
  return result;
}

std::string shape_text(const std::vector<int64_t>& shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

}  // namespace kpconv
