#pragma once

#include <kpconv/scores.hpp>

#include "core/numbers.hpp"

namespace kpconv {

/// From each code to its class's index. Refuses a class without a code, and a code in two classes.
std::map<int32_t, int32_t> classes_by_code(const std::vector<ClassGroup>& classes);

/// The name of the field that holds the classes, ours or CloudCompare's. Null if there is none.
const char* class_field(const Cloud& cloud);

}  // namespace kpconv
