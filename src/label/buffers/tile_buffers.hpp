#pragma once

/// Points that wait for their square's turn.

#include "label/airborne/surroundings.hpp"
#include "label/buffers/point_records.hpp"
#include "label/buffers/scratch_store.hpp"
#include "label/tiles/squares.hpp"

namespace kpconv::survey {

struct Source {
  int file = 0;
  int batch = 0;
};

/// The records that one batch gives to one square.
struct Run {
  Source source;
  int64_t points = 0;
  int64_t owned = 0;  ///< Those inside the square.
  ScratchStore::Item records;
};

/// The points in a square and its margin.
struct TileBuffer {
  GridSquare square;
  std::vector<Run> runs;
  std::vector<ScratchStore::Item> lowest;  ///< Of `airborne::lowest_cells`, within the grid's reach.
  std::shared_ptr<const airborne::Surroundings> surroundings;  ///< What `for_each_part` makes of those.

  int64_t points() const;
};

using TileBuffers = std::map<Place, TileBuffer>;

/// Makes, reads and splits tile buffers.
class TileStore {
 public:
  TileStore(const Threads& threads, ScratchStore& scratch, const SquareGrid& grid, const ModelInfo& model)
      : threads_(threads), scratch_(scratch), grid_(grid), width_(record_width(model)) {}

  const Threads& threads() const { return threads_; }
  const SquareGrid& grid() const { return grid_; }
  int64_t width() const { return width_; }

  /// Adds finite records to the wanted squares. `size` is the grid's, or infinite for one room.
  void add(View<const double> records, Source source, double size,
           const std::function<bool(const Place&)>& wanted, TileBuffers& buffers) const;

  /// `to` has a row for each of the run's points.
  static void read(const Run& run, View<double> to);
  Array<double> read(const Run& run) const;

  /// Calls `take` with the tile buffer or, if it is too large for one pass, with its quarters, and so on.
  void for_each_part(TileBuffer buffer, const std::function<void(TileBuffer)>& take) const;

 private:
  Run run_of(View<const double> records, Source source, const Tile& tile) const;
  void split(TileBuffer buffer, const std::function<void(TileBuffer)>& take) const;

  const Threads& threads_;
  ScratchStore& scratch_;
  SquareGrid grid_;
  int64_t width_;
};

}  // namespace kpconv::survey
