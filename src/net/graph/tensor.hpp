#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/numbers.hpp"

namespace kpconv {

struct Tensor {
  std::vector<int64_t> shape;
  std::vector<float> values;  ///< Row-major.

  bool operator==(const Tensor&) const = default;
};

/// By name.
using Tensors = std::map<std::string, Tensor>;

Tensor transposed(const Tensor& matrix);

/// The product of a shape, or -1 if a size is negative or the product is past any memory.
int64_t element_count(const std::vector<int64_t>& shape);

/// "[15, 1, 8]"
std::string shape_text(const std::vector<int64_t>& shape);

}  // namespace kpconv
