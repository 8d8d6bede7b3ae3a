#pragma once

/// Sharing a cloud's tiles among a context's devices.

#include <functional>

#include "core/context_state.hpp"
#include "label/tiles/cover.hpp"

namespace kpconv {

using Covers = std::vector<std::unique_ptr<Cover>>;

/// A subsampled tile with its margin, on the device of `context`.
struct TileInput {
  detail::ContextState* context = nullptr;
  size_t cover = 0;  ///< Which it belongs to.
  Cells cells;
  Array<float> points;
  Array<float> features;
  std::array<int64_t, 2> starts{};
  Array<int32_t> owned_rows;  ///< As in `TilePoints`, for the raw points that `cells` groups. In host memory.

  Batch batch() const { return {points, starts}; }
};

/// `start` and `finish` run on one thread for each device. The next tile is uploaded between them, while the
/// device works. A tile is started again if its device fails and another takes over.
struct TileWork {
  std::function<Array<float>(const TileInput& tile)> start;
  std::function<void(const TileInput& tile, View<const float> started)> finish;
  /// Called on the caller's thread after a tile is finished.
  std::function<void()> report;
  double turn = 0;  ///< As in `Cover::points_of`.
};

void for_each_tile(detail::ContextState& context, const Covers& covers, const TileWork& work);

}  // namespace kpconv
