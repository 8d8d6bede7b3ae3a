#pragma once

#include <algorithm>

#include "gpu/runtime.hpp"

namespace kpconv::gpu {

/// A thread for each query, with the slots in which it selects a row of this width.
inline LaunchConfig selecting(int64_t queries, int64_t width, int64_t instructions_per_round) {
  return {.blocks = divide_up(queries, search_block_size),
          .threads = search_block_size,
          .scratch_bytes = std::min<int64_t>(width, search_slots) * search_slot_stride * sizeof(uint64_t),
          .instructions = divide_up(width, search_slots) * instructions_per_round};
}

}  // namespace kpconv::gpu
