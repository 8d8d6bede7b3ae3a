#pragma once

/// Each of these families is one file of this folder. Convolutions and GEMMs are in layers.hpp.

#include "gpu/operators/launcher.hpp"

namespace kpconv::gpu {

std::shared_ptr<SamplingOps> make_sampling(Backend& backend, Runtime& runtime);
std::shared_ptr<SearchOps> make_search(Backend& backend, Runtime& runtime);
std::shared_ptr<NormOps> make_norms(Backend& backend, Runtime& runtime);
std::shared_ptr<PoolingOps> make_pooling(Backend& backend, Runtime& runtime);
std::shared_ptr<IndexingOps> make_indexing(Backend& backend, Runtime& runtime);
std::shared_ptr<TrainingOps> make_training(Backend& backend, Runtime& runtime);

}  // namespace kpconv::gpu
