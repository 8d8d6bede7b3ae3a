#include "label/buffers/point_records.hpp"

#include <bit>

#include "label/airborne/features.hpp"
#include "label/airborne/suitability.hpp"

namespace kpconv::survey {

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
  std::vector<float> features(scan.feature_count());
  int64_t count = 0;
  for (int64_t row = 0; row < scan.size(); ++row) {
    const Position point = scan.point(row);
    if ((!left_out.empty() && left_out[row]) || !std::isfinite(point[0] + point[1] + point[2])) continue;
    double* const record = &room(count++);
    std::ranges::copy(point, record);
    record[row_column] = static_cast<double>(row);
    scan.write_features(row, features.data());
    std::ranges::copy(features, record + first_field);
    if (is_airborne) record[first_field] = std::bit_cast<double>(signals[row]);
  }
  rows = {room.data(), count, room.cols()};
}

void check_suitable(const ModelInfo& model, const SegmentOptions& options, View<const double> records) {
  if (options.force || !airborne::is_airborne(model) || records.rows == 0) return;
  airborne::check_suitable({records.data, records.rows, 3, records.stride},
                           {records.data + first_field, records.rows, 1, records.stride});
}

}  // namespace kpconv::survey
