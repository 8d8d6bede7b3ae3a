#pragma once

/// Each of these families is one file of this folder.

#include "cpu/workspace.hpp"

namespace kpconv::cpu {

std::shared_ptr<GemmOps> make_gemm(const Workspace& work, Precision precision);
std::shared_ptr<NormOps> make_norms(const Workspace& work);
std::shared_ptr<PoolingOps> make_pooling(const Workspace& work);
std::shared_ptr<IndexingOps> make_indexing(const Workspace& work);
std::shared_ptr<TrainingOps> make_training(const Workspace& work);

}  // namespace kpconv::cpu
