#include "pipeline/survey/piles.hpp"

#include <algorithm>

#include "pipeline/tiles.hpp"

namespace kpconv::survey {

int64_t Pile::points() const {
  int64_t total = 0;
  for (const Run& run : runs) total += run.points;
  return total;
}

void PileStore::add(View<const double> records, Source source, double size,
                    const std::function<bool(const Place&)>& wanted, Piles& piles) const {
  const Scan scan({records.data, records.rows, 3, records.stride}, nullptr, {});
  Array<double> chosen(records.rows, width_);
  for (const Tile& tile : distribute(threads_, scan, nullptr, size, grid_.margin, wanted)) {
    const int64_t count = std::ssize(tile.rows);
    threads_.parallel_for(count, 16384, [&](Chunk chunk) {
      for (int64_t i = chunk.begin; i < chunk.end; ++i)
        std::copy_n(records.row(tile.rows[i]), width_, &chosen(i));
    });
    Pile& pile = piles[tile.square.place];
    pile.square = tile.square;
    pile.runs.push_back(
        {source, count, tile.owned, shelf_.put(std::as_bytes(std::span(chosen.data(), count * width_)))});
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
  if (pile.points() <= most_raw_points || !grid_.splits(pile.square)) return take(std::move(pile));
  Piles quarters;
  for (Run& stored : pile.runs) {
    const Source source = stored.source;
    const Array<double> records = read(Run(std::move(stored)));
    add(
        records, source, pile.square.size / 2,
        [&](const Place& place) { return pile.square.has_quarter(place); }, quarters);
  }
  for (auto& [place, quarter] : quarters) for_each_part(std::move(quarter), take);
}

}  // namespace kpconv::survey
