#include "pipeline/airborne/signals.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "io/cloud_data.hpp"

namespace kpconv::airborne {
namespace {

/// Empty if the cloud has it under none of the names: LAS's, PDAL's and CloudCompare's.
std::vector<double> field_named(const Cloud& cloud, std::initializer_list<const char*> names) {
  for (const std::string name : names) {
    for (const std::string& spelling : {name, std::string(io::cloudcompare_prefix) + name}) {
      if (cloud.has_field(spelling)) return cloud.field(spelling);
    }
  }
  return {};
}

}  // namespace

std::vector<Signal> signals_of(const Cloud& cloud) {
  std::vector<Signal> signals(cloud.size());
  const auto read = [&](std::initializer_list<const char*> names, double most, const auto& set) {
    const std::vector<double> values = field_named(cloud, names);
    for (size_t row = 0; row < values.size(); ++row) {
      if (std::abs(values[row]) <= most) set(signals[row], values[row]);
    }
  };
  read({"intensity"}, 1e30,
       [](Signal& signal, double value) { signal.intensity = static_cast<float>(value); });
  read({"point_source_id", "PointSourceId"}, 65535,
       [](Signal& signal, double value) { signal.strip = static_cast<std::uint16_t>(std::abs(value)); });
  const std::vector<double> numbers = field_named(cloud, {"return_number", "ReturnNumber"});
  const std::vector<double> totals = field_named(cloud, {"number_of_returns", "NumberOfReturns"});
  for (size_t row = 0; row < std::min(numbers.size(), totals.size()); ++row) {
    if (numbers[row] >= 1 && totals[row] > 1) signals[row].echo = numbers[row] < totals[row] ? 1 : -1;
  }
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
