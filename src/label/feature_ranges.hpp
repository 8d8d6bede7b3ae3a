#pragma once

#include <kpconv/cloud.hpp>
#include <kpconv/model.hpp>

namespace kpconv {

/// Throws `model_mismatch` if a field that the model reads is on another scale than in its training.
void check_feature_ranges(const ModelInfo& model, const Cloud& cloud);

}  // namespace kpconv
