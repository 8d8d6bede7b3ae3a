#pragma once

/// The classes that points have before they are labelled.

#include <algorithm>
#include <cmath>
#include <limits>

#include <kpconv/cloud.hpp>
#include <kpconv/model.hpp>

namespace kpconv {

/// -1 for a point that has none.
inline std::vector<int32_t> classes_of(const Cloud& batch) {
  std::vector<int32_t> classes(batch.size(), -1);
  const std::string field = batch.class_field();
  if (field.empty()) return classes;
  std::ranges::transform(batch.field(field), classes.begin(), [](double value) {
    return std::abs(value) <= std::numeric_limits<int32_t>::max() ? static_cast<int32_t>(value) : -1;
  });
  return classes;
}

/// Whether someone gave a point this class, and the model could not give it again. 0 and 1 are no verdict.
inline bool is_foreign_class(const ModelInfo& model, int32_t code) {
  return code > 1 && std::ranges::count(model.classes, code, &ClassInfo::code) == 0;
}

}  // namespace kpconv
