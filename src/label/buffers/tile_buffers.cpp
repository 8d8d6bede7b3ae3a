#include "label/buffers/tile_buffers.hpp"

#include <algorithm>

#include "core/views.hpp"

namespace kpconv::survey {
namespace {

Scan positions_of(View<const double> records) {
  return {{records.data, records.rows, 3, records.stride}, View<const double>(), {}};
}

ScratchStore::Item put_rows(const Threads& threads, View<const double> records, const Tile& tile,
                            ScratchStore& scratch) {
  Array<double> chosen(std::ssize(tile.rows), records.cols);
  threads.parallel_for(chosen.rows(), 16384, [&](Chunk chunk) {
    for (int64_t i = chunk.begin; i < chunk.end; ++i)
      std::copy_n(records.row(tile.rows[i]), records.cols, &chosen(i));
  });
  return scratch.put(std::as_bytes(std::span(chosen.data(), chosen.size())));
}

}  // namespace

int64_t TileBuffer::points() const {
  int64_t total = 0;
  for (const Run& run : runs) total += run.points;
  return total;
}

void TileStore::add_runs(View<const double> records, Source source, const Tile& tile,
                         TileBuffers& buffers) const {
  TileBuffer& buffer = buffers[tile.square.place];
  buffer.square = tile.square;
  buffer.runs.push_back(
      {source, std::ssize(tile.rows), tile.owned, put_rows(threads_, records, tile, scratch_)});
}

void TileStore::add(View<const double> records, Source source, double size,
                    const std::function<bool(const Place&)>& wanted, TileBuffers& buffers) const {
  const Scan scan = positions_of(records);
  // A square that is not wanted may still be part of the surroundings of one that is.
  const std::vector<Tile> tiles =
      distribute(threads_, scan, nullptr, size, grid_.margin,
                 [&](const Place& place) { return grid_.reach > 0 || wanted(place); });
  for (const Tile& tile : tiles) {
    if (grid_.reach == 0 || wanted(tile.square.place)) add_runs(records, source, tile, buffers);
  }
  if (grid_.reach == 0) return;
  const std::vector<double> cells = airborne::lowest_cells(threads_, scan, tiles);
  for (const Tile& tile :
       distribute(threads_, positions_of(view_of(cells, 3)), nullptr, size, grid_.reach, wanted)) {
    TileBuffer& buffer = buffers[tile.square.place];
    buffer.square = tile.square;
    buffer.lowest.push_back(put_rows(threads_, view_of(cells, 3), tile, scratch_));
  }
}

void TileStore::read(const Run& run, View<double> to) {
  run.records.read(std::as_writable_bytes(std::span(to.data, to.rows * to.cols)));
}

Array<double> TileStore::read(const Run& run) const {
  Array<double> records(run.points, width_);
  read(run, records);
  return records;
}

void TileStore::for_each_part(TileBuffer buffer, const std::function<void(TileBuffer)>& take) const {
  if (buffer.runs.empty()) return;
  if (grid_.reach > 0) {
    const auto surroundings = std::make_shared<airborne::Surroundings>(buffer.square);
    for (const ScratchStore::Item& item : std::exchange(buffer.lowest, {})) {
      std::vector<double> cells(item.size() / sizeof(double));
      item.read(std::as_writable_bytes(std::span(cells)));
      surroundings->add(view_of(cells, 3));
    }
    buffer.surroundings = surroundings;
  }
  split(std::move(buffer), take);
}

void TileStore::split(TileBuffer buffer, const std::function<void(TileBuffer)>& take) const {
  if (buffer.points() <= grid_.max_points || !grid_.splits(buffer.square)) return take(std::move(buffer));
  TileBuffers quarters;
  const auto is_quarter = [&](const Place& place) { return buffer.square.has_quarter(place); };
  for (Run& stored : buffer.runs) {
    const Source source = stored.source;
    const Array<double> records = read(Run(std::move(stored)));
    for (const Tile& tile : distribute(threads_, positions_of(records), nullptr, buffer.square.size / 2,
                                       grid_.margin, is_quarter))
      add_runs(records, source, tile, quarters);
  }
  for (auto& [place, quarter] : quarters) {
    quarter.surroundings = buffer.surroundings;
    split(std::move(quarter), take);
  }
}

}  // namespace kpconv::survey
