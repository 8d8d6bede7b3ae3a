#pragma once

#include <kpconv/scores.hpp>

#include "core/numbers.hpp"

namespace kpconv {

/// From each code to its class's index. Refuses a class without a code, and a code in two classes.
std::map<int32_t, int32_t> classes_by_code(const std::vector<ClassGroup>& classes);

/// Part of a message about a cloud that has no `class_field`.
std::string lack_of_classes(const Cloud& cloud);

/// The cloud's class field, or else one that datasets keep their truth in. Labelling never replaces the
/// latter.
std::string truth_field(const Cloud& cloud);

}  // namespace kpconv
