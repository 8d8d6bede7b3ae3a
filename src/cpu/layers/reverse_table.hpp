#pragma once

#include "cpu/workspace.hpp"

namespace kpconv::cpu {

/// As `IndexingOps::reverse_table`.
Cells reverse_table(const Workspace& work, View<const int32_t> table, int64_t support_count);

}  // namespace kpconv::cpu
