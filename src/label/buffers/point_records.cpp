#include "label/buffers/point_records.hpp"

#include <bit>

#include "label/airborne/features.hpp"
#include "label/airborne/suitability.hpp"

namespace kpconv::survey {
namespace {

constexpr int64_t grain = 16384;

}  // namespace

int64_t record_width(const ModelInfo& model) {
  return first_field + (airborne::is_airborne(model) ? 1 : std::ssize(field_features(model)));
}

PointRecords::PointRecords(const Threads& threads, const ModelInfo& model, View<const double> points,
                           const Cloud* cloud, const std::vector<bool>& left_out, int64_t first_row)
    : room(points.rows, record_width(model)) {
  const bool is_airborne = airborne::is_airborne(model);
  const Scan scan(points, cloud, is_airborne ? ModelInfo() : ModelInfo{.features = field_features(model)},
                  first_row);
  std::vector<airborne::Signal> signals;
  if (is_airborne)
    signals = cloud != nullptr ? airborne::signals_of(threads, *cloud) : decltype(signals)(points.rows);
  // Each chunk fills its own rows from the start, and the gaps are closed afterwards.
  std::vector<int64_t> counts(divide_up(scan.size(), grain));
  threads.parallel_for(scan.size(), grain, [&](Chunk chunk) {
    std::vector<float> features(scan.feature_count());
    int64_t next = chunk.begin;
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const Position point = scan.point(row);
      if ((!left_out.empty() && left_out[row]) || !std::isfinite(point[0] + point[1] + point[2])) continue;
      double* const record = &room(next++);
      std::ranges::copy(point, record);
      record[row_column] = static_cast<double>(row);
      scan.write_features(row, features.data());
      std::ranges::copy(features, record + first_field);
      if (is_airborne) record[first_field] = std::bit_cast<double>(signals[row]);
    }
    counts[chunk.index] = next - chunk.begin;
  });
  int64_t count = 0;
  for (int64_t index = 0; index < std::ssize(counts); count += counts[index++]) {
    const double* const first = &room(index * grain);
    if (count < index * grain) std::copy(first, first + counts[index] * room.cols(), &room(count));
  }
  rows = {room.data(), count, room.cols()};
}

void check_suitable(const ModelInfo& model, const SegmentOptions& options, View<const double> records) {
  if (options.force || !airborne::is_airborne(model) || records.rows == 0) return;
  airborne::check_suitable({records.data, records.rows, 3, records.stride},
                           {records.data + first_field, records.rows, 1, records.stride});
}

}  // namespace kpconv::survey
