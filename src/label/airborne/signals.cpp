#include "label/airborne/signals.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "io/cloud_data.hpp"

namespace kpconv::airborne {
namespace {

/// Empty if the cloud has it under none of the names: LAS's, PDAL's and CloudCompare's.
std::vector<double> field_named(const Cloud& cloud, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    for (const std::string& spelling : {name, std::string(io::cloudcompare_prefix) + name}) {
      if (cloud.has_field(spelling)) return cloud.field(spelling);
    }
  }
  return {};
}

/// 0 for a value that is missing or beyond `maximum`.
double value_of(const std::vector<double>& field, int64_t row, double maximum) {
  const double value = field.empty() ? 0 : field[row];
  return std::abs(value) <= maximum ? value : 0;
}

}  // namespace

std::vector<Signal> signals_of(const Threads& threads, const Cloud& cloud) {
  enum Field { intensities, strips, numbers, totals, field_count };
  const std::array<std::vector<std::string>, field_count> names{{{"intensity"},
                                                                 {"point_source_id", "PointSourceId"},
                                                                 {"return_number", "ReturnNumber"},
                                                                 {"number_of_returns", "NumberOfReturns"}}};
  std::array<std::vector<double>, field_count> fields;
  threads.parallel_for(field_count, 1,
                       [&](Chunk chunk) { fields[chunk.index] = field_named(cloud, names[chunk.index]); });
  std::vector<Signal> signals(cloud.size());
  threads.parallel_for(cloud.size(), 32768, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      Signal& signal = signals[row];
      signal.intensity = static_cast<float>(value_of(fields[intensities], row, 1e30));
      signal.strip = static_cast<std::uint16_t>(std::abs(value_of(fields[strips], row, 65535)));
      const double number = value_of(fields[numbers], row, 255);
      const double total = value_of(fields[totals], row, 255);
      if (number >= 1 && total > 1) signal.echo = number < total ? 1 : -1;
    }
  });
  return signals;
}

/// The highest bits of a float, turned so that they keep its order.
size_t IntensityRanks::bin_of(float intensity) {
  const auto bits = std::bit_cast<uint32_t>(intensity);
  return (bits >> 31 != 0 ? ~bits : bits | 1U << 31) >> 16;
}

void IntensityRanks::finish() {
  const double total = std::max(1.0, std::accumulate(counts_.begin(), counts_.end(), 0.0));
  double below = 0;
  for (const int32_t count : counts_) {
    ranks_.push_back(static_cast<float>((2 * below + count) / total - 1));
    below += count;
  }
}

}  // namespace kpconv::airborne
