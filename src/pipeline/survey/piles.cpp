#include "pipeline/survey/piles.hpp"

#include <algorithm>

#include "core/views.hpp"

namespace kpconv::survey {
namespace {

Scan positions_of(View<const double> records) {
  return {{records.data, records.rows, 3, records.stride}, View<const double>(), {}};
}

Shelf::Item put_rows(const Threads& threads, View<const double> records, const Tile& tile, Shelf& shelf) {
  Array<double> chosen(std::ssize(tile.rows), records.cols);
  threads.parallel_for(chosen.rows(), 16384, [&](Chunk chunk) {
    for (int64_t i = chunk.begin; i < chunk.end; ++i)
      std::copy_n(records.row(tile.rows[i]), records.cols, &chosen(i));
  });
  return shelf.put(std::as_bytes(std::span(chosen.data(), chosen.size())));
}

}  // namespace

int64_t Pile::points() const {
  int64_t total = 0;
  for (const Run& run : runs) total += run.points;
  return total;
}

void PileStore::add_runs(View<const double> records, Source source, const Tile& tile, Piles& piles) const {
  Pile& pile = piles[tile.square.place];
  pile.square = tile.square;
  pile.runs.push_back({source, std::ssize(tile.rows), tile.owned, put_rows(threads_, records, tile, shelf_)});
}

void PileStore::add(View<const double> records, Source source,
                    const std::function<bool(const Place&)>& wanted, Piles& piles) const {
  const Scan scan = positions_of(records);
  // A square that is not wanted may still be part of the surroundings of one that is.
  const std::vector<Tile> tiles =
      distribute(threads_, scan, nullptr, grid_.size, grid_.margin,
                 [&](const Place& place) { return grid_.reach > 0 || wanted(place); });
  for (const Tile& tile : tiles) {
    if (grid_.reach == 0 || wanted(tile.square.place)) add_runs(records, source, tile, piles);
  }
  if (grid_.reach == 0) return;
  const std::vector<double> cells = airborne::lowest_cells(threads_, scan, tiles);
  for (const Tile& tile :
       distribute(threads_, positions_of(view_of(cells, 3)), nullptr, grid_.size, grid_.reach, wanted)) {
    Pile& pile = piles[tile.square.place];
    pile.square = tile.square;
    pile.lowest.push_back(put_rows(threads_, view_of(cells, 3), tile, shelf_));
  }
}

void PileStore::read(const Run& run, View<double> to) {
  run.records.read(std::as_writable_bytes(std::span(to.data, to.rows * to.cols)));
}

Array<double> PileStore::read(const Run& run) const {
  Array<double> records(run.points, width_);
  read(run, records);
  return records;
}

void PileStore::for_each_part(Pile pile, const std::function<void(Pile)>& take) const {
  if (pile.runs.empty()) return;
  if (grid_.reach > 0) {
    const auto surroundings = std::make_shared<airborne::Surroundings>(pile.square);
    for (const Shelf::Item& item : std::exchange(pile.lowest, {})) {
      std::vector<double> cells(item.size() / sizeof(double));
      item.read(std::as_writable_bytes(std::span(cells)));
      surroundings->add(view_of(cells, 3));
    }
    pile.surroundings = surroundings;
  }
  split(std::move(pile), take);
}

void PileStore::split(Pile pile, const std::function<void(Pile)>& take) const {
  if (pile.points() <= grid_.most_points || !grid_.splits(pile.square)) return take(std::move(pile));
  Piles quarters;
  const auto is_quarter = [&](const Place& place) { return pile.square.has_quarter(place); };
  for (Run& stored : pile.runs) {
    const Source source = stored.source;
    const Array<double> records = read(Run(std::move(stored)));
    for (const Tile& tile :
         distribute(threads_, positions_of(records), nullptr, pile.square.size / 2, grid_.margin, is_quarter))
      add_runs(records, source, tile, quarters);
  }
  for (auto& [place, quarter] : quarters) {
    quarter.surroundings = pile.surroundings;
    split(std::move(quarter), take);
  }
}

}  // namespace kpconv::survey
