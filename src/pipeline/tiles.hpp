#pragma once

/// Cutting a raw cloud into subsampled tiles that a network can take in one pass.

#include <functional>
#include <vector>

#include <kpconv/cloud.hpp>

#include "core/context_state.hpp"
#include "net/network.hpp"
#include "pipeline/scan.hpp"

namespace kpconv {

/// A tile with its margin. Its arrays are in the back end's memory.
struct TileInput {
  Batch batch;  ///< Subsampled, and relative to the tile's corner.
  View<const float> features;
  const Cells& cells;
  /// For each raw point that `cells` groups, its row in the scan, or -1 in the margin. In host memory.
  View<const int32_t> owned_rows;
};

/// Visits tiles until every finite point of the scan has been owned by one. The tiles depend on nothing but
/// the network, `tile_size` as in `SegmentOptions`, and the points.
void for_each_tile(detail::ContextState& context, const Network& network, const Scan& scan, double tile_size,
                   const std::function<void(const TileInput&)>& visit);

}  // namespace kpconv
