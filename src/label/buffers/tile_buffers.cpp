#include "label/buffers/tile_buffers.hpp"

#include <algorithm>

#include "core/overlap.hpp"
#include "core/views.hpp"

namespace kpconv::survey {
namespace {

/// Each is in memory while it is split, and the scratch file takes one write at a time.
constexpr int max_runs_at_once = 4;

TileBuffer& buffer_of(TileBuffers& buffers, const GridSquare& square) {
  return buffers.try_emplace(square.place, TileBuffer{square}).first->second;
}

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

Run TileStore::run_of(View<const double> records, Source source, const Tile& tile) const {
  return {source, std::ssize(tile.rows), tile.owned, put_rows(threads_, records, tile, scratch_)};
}

void TileStore::add(View<const double> records, Source source, double size,
                    const std::function<bool(const Place&)>& wanted, TileBuffers& buffers) const {
  const Scan scan = positions_of(records);
  const std::vector<Tile> tiles = distribute(threads_, scan, nullptr, size, grid_.margin);
  const auto add_runs = [&] {
    for (const Tile& tile : tiles) {
      if (wanted(tile.square.place))
        buffer_of(buffers, tile.square).runs.push_back(run_of(records, source, tile));
    }
  };
  if (grid_.reach == 0) return add_runs();
  // A square that is not wanted may still be part of the surroundings of one that is.
  std::vector<double> cells;
  const std::function<void()> find_lowest = [&] { cells = airborne::lowest_cells(threads_, scan, tiles); };
  beside(threads_, add_runs, {&find_lowest, 1});
  for (const Tile& tile : distribute(threads_, positions_of(view_of(cells, 3)), nullptr, size, grid_.reach)) {
    if (wanted(tile.square.place))
      buffer_of(buffers, tile.square).lowest.push_back(put_rows(threads_, view_of(cells, 3), tile, scratch_));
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
  std::vector<std::vector<std::pair<GridSquare, Run>>> parts(buffer.runs.size());
  std::vector<std::function<void()>> tasks;
  for (size_t index = 0; index < parts.size(); ++index) {
    tasks.emplace_back([&, index] {
      const Source source = buffer.runs[index].source;
      const Array<double> records = read(Run(std::move(buffer.runs[index])));
      for (const Tile& tile : distribute(threads_, positions_of(records), nullptr, buffer.square.size / 2,
                                         grid_.margin, buffer.square.quarters()))
        parts[index].emplace_back(tile.square, run_of(records, source, tile));
    });
  }
  beside(
      threads_, [] {}, tasks, max_runs_at_once);
  TileBuffers quarters;
  for (auto& runs : parts) {
    for (auto& [square, run] : runs) buffer_of(quarters, square).runs.push_back(std::move(run));
  }
  for (auto& [place, quarter] : quarters) {
    quarter.surroundings = buffer.surroundings;
    split(std::move(quarter), take);
  }
}

}  // namespace kpconv::survey
