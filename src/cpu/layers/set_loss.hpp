#pragma once

#include "core/backend/training.hpp"

namespace kpconv::cpu {

void set_cross_entropy(const SetCrossEntropyArgs& args);

}  // namespace kpconv::cpu
