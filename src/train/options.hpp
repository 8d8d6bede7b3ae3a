#pragma once

#include <kpconv/training.hpp>

namespace kpconv {

/// Refuses what is wrong whatever the files hold.
void check_options(const std::vector<LabelledFile>& files, const TrainingOptions& options);

}  // namespace kpconv
