#pragma once

/// The families that no back end overrides. The others have a header each.

#include "gpu/operators/launcher.hpp"

namespace kpconv::gpu {

std::shared_ptr<NormOps> make_norms(Backend& backend, Runtime& runtime);
std::shared_ptr<TrainingOps> make_training(Backend& backend, Runtime& runtime);

}  // namespace kpconv::gpu
