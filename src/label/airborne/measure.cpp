#include "label/airborne/measure.hpp"

#include "core/views.hpp"
#include "label/terrain/local_frame.hpp"

namespace kpconv::airborne {

void measure(const Threads& threads, View<const float> points, std::span<const Signal> signals,
             const Raster<float>& lowest, View<float> features) {
  Raster<Relief> relief = lowest.like(Relief());
  IntensityRanks ranks;
  threads.parallel_for(2, 1, [&](Chunk task) {
    if (task.index == 0) {
      relief = relief_of(lowest);
      return;
    }
    for (int64_t row = 0; row < points.rows; ++row) {
      if (!is_left_out(points.row(row))) ranks.add(signals[row].intensity);
    }
    ranks.finish();
  });
  threads.parallel_for(points.rows, 32768, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const Signal signal = signals[row];
      write_measured(is_left_out(points.row(row)) ? Relief() : relief.under(points.row(row)), signal.echo,
                     ranks(signal.intensity), features.row(row));
    }
  });
}

Array<float> measure(const Threads& threads, const Scan& scan, std::span<const Signal> signals) {
  constexpr double square = 1024;
  Array<float> features(scan.size(), feature_count);
  std::ranges::fill(features, 0);
  for (const Tile& tile : distribute(threads, scan, nullptr, square, relief_reach)) {
    if (tile.owned == 0) continue;
    const LocalFrame frame(tile.square, LocalFrame::usual_height(scan, tile.rows));
    std::vector<float> points;
    std::vector<Signal> own_signals;
    for (const int32_t row : tile.rows) {
      std::ranges::copy(frame(scan.point(row)), std::back_inserter(points));
      own_signals.push_back(signals[row]);
    }
    Raster<float> lowest = empty_lowest(box_of(view_of(points, 3)));
    lower_to(lowest, view_of(points, 3));
    Array<float> measured(std::ssize(tile.rows), feature_count);
    measure(threads, view_of(points, 3), own_signals, lowest, measured);
    for (int64_t i = 0; i < measured.rows(); ++i) {
      const Position point = scan.point(tile.rows[i]);
      if (tile.square.holds(point[0], point[1]))
        std::copy_n(&measured(i), feature_count, &features(tile.rows[i]));
    }
  }
  return features;
}

}  // namespace kpconv::airborne
