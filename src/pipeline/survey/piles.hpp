#pragma once

/// Points that wait for their square's turn.

#include "pipeline/airborne/surroundings.hpp"
#include "pipeline/squares.hpp"
#include "pipeline/survey/point_records.hpp"
#include "pipeline/survey/shelf.hpp"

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
  Shelf::Item records;
};

/// The points in a square and its margin.
struct Pile {
  GridSquare square;
  std::vector<Run> runs;
  std::vector<Shelf::Item> lowest;  ///< Of `airborne::lowest_cells`, within the grid's reach.
  std::shared_ptr<const airborne::Surroundings> surroundings;  ///< What `for_each_part` makes of those.

  int64_t points() const;
};

using Piles = std::map<Place, Pile>;

/// Makes, reads and splits piles.
class PileStore {
 public:
  PileStore(const Threads& threads, Shelf& shelf, const SquareGrid& grid, const ModelInfo& model)
      : threads_(threads), shelf_(shelf), grid_(grid), width_(record_width(model)) {}

  const Threads& threads() const { return threads_; }
  const SquareGrid& grid() const { return grid_; }
  int64_t width() const { return width_; }

  /// Adds finite records to the wanted squares.
  void add(View<const double> records, Source source, const std::function<bool(const Place&)>& wanted,
           Piles& piles) const;

  /// `to` has a row for each of the run's points.
  static void read(const Run& run, View<double> to);
  Array<double> read(const Run& run) const;

  /// Calls `take` with the pile or, if it is too large for one pass, with its quarters, and so on.
  void for_each_part(Pile pile, const std::function<void(Pile)>& take) const;

 private:
  void add_runs(View<const double> records, Source source, const Tile& tile, Piles& piles) const;
  void split(Pile pile, const std::function<void(Pile)>& take) const;

  const Threads& threads_;
  Shelf& shelf_;
  SquareGrid grid_;
  int64_t width_;
};

}  // namespace kpconv::survey
