/// What surrounds the points of a LAS file.

#include <limits>
#include <numeric>

#include "io/las/las.hpp"

namespace kpconv::io {

void LasSummary::include(const LasSummary& other) {
  for (size_t axis = 0; axis < 3; ++axis) axes[axis].include(other.axes[axis]);
  for (size_t i = 0; i < of_return.size(); ++i) of_return[i] += other.of_return[i];
}

void LasSummary::include(const LasHeader& header, ByteSpan records) {
  const std::array<Field, 3> coordinates = header.axes();
  const Field return_number = standard_field(header.point_format(), "return_number");
  const size_t record_size = header.get(LasHeader::record_size);
  LasSummary part;
  for (size_t at = 0; at < records.size(); at += record_size) {
    for (int axis = 0; axis < 3; ++axis) part.axes[axis].include(coordinates[axis].get(&records[at]));
    ++part.of_return[static_cast<size_t>(return_number.get(&records[at]))];
  }
  include(part);
}

void LasSummary::store_in(LasHeader& header) const {
  const uint64_t count = std::reduce(of_return.begin(), of_return.end());
  // The old counters stay 0 in a file that an old reader could not read anyway.
  const bool legacy = header.get(LasHeader::minor_version) < 4 ||
                      (header.point_format() < 6 && count <= std::numeric_limits<uint32_t>::max());
  std::array<uint32_t, 5> legacy_returns{};
  std::array<uint64_t, 15> returns{};
  std::copy_n(&of_return[1], returns.size(), returns.begin());
  if (legacy) std::copy_n(returns.begin(), legacy_returns.size(), legacy_returns.begin());
  header.set(LasHeader::legacy_count, legacy ? count : 0);
  header.set(LasHeader::legacy_return_counts, legacy_returns);
  header.set(LasHeader::count, count);
  header.set(LasHeader::return_counts, returns);
  std::array<double, 6> bounds{};
  for (size_t axis = 0; axis < 3 && count != 0; ++axis) {
    bounds[2 * axis] = axes[axis].high;
    bounds[2 * axis + 1] = axes[axis].low;
  }
  header.set(LasHeader::bounds, bounds);
}

Vlr Vlr::make(std::string_view user, std::uint16_t id, std::string_view description, ByteSpan payload) {
  Vlr vlr{Bytes(header_size(false) + payload.size())};
  std::memcpy(&vlr.bytes[2], user.data(), user.size());
  store(&vlr.bytes[18], id);
  store(&vlr.bytes[length_position], static_cast<std::uint16_t>(payload.size()));
  std::memcpy(&vlr.bytes[22], description.data(), description.size());
  std::copy(payload.begin(), payload.end(), vlr.bytes.data() + header_size(false));
  return vlr;
}

std::vector<const Vlr*> LasOrigin::all_vlrs() const {
  std::vector<const Vlr*> all;
  all.reserve(vlrs.size() + evlrs.size());
  for (const Vlr& vlr : vlrs) all.push_back(&vlr);
  for (const Vlr& vlr : evlrs) all.push_back(&vlr);
  return all;
}

void LasOrigin::erase_evlrs(bool (*unwanted)(const Vlr&)) {
  uint64_t kept_bytes = after_points.size();
  for (const Vlr& vlr : evlrs) {
    if (!unwanted(vlr)) {
      kept_bytes += vlr.bytes.size();
    } else if (waveforms_after_points >= kept_bytes + vlr.bytes.size()) {
      *waveforms_after_points -= vlr.bytes.size();
    }
  }
  std::erase_if(evlrs, unwanted);
}

std::vector<std::string> LasOrigin::extras() const {
  bool crs = false;
  int others = 0;
  for (const Vlr* vlr : all_vlrs()) {
    crs |= vlr->describes_crs();
    others += vlr->describes_crs() || vlr->describes_extra_bytes() || vlr->describes_compression() ? 0 : 1;
  }
  int64_t undescribed = header.get(LasHeader::record_size) - standard_size(header.point_format());
  for (const Field& field : las_fields(*this)) {
    if (field.position >= standard_size(header.point_format())) undescribed -= size_of(field.type);
  }
  std::vector<std::string> names;
  if (crs) names.emplace_back("the coordinate reference system");
  if (others != 0) names.push_back(fmt::format("variable-length records ({})", others));
  if (undescribed != 0) names.push_back(fmt::format("undescribed extra bytes ({} a point)", undescribed));
  if ((header.get(LasHeader::encoding) & LasHeader::internal_waveforms_bit) != 0)
    names.emplace_back("the waveforms");
  return names;
}

std::unique_ptr<Origin> LasOrigin::for_new_points(const ContextState& context, CloudData& cloud) const {
  auto changed = std::make_unique<LasOrigin>(*this);
  const std::array<Field, 3> axes = header.axes();
  std::vector<LasSummary> of_worker(context.threads.count());
  context.threads.parallel_for(cloud.size(), point_grain, [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      for (int axis = 0; axis < 3; ++axis) {
        axes[axis].set(&cloud.records(row), cloud.points(row, axis));
        cloud.points(row, axis) = axes[axis].get(&cloud.records(row));
      }
    }
    of_worker[chunk.worker].include(
        header, {cloud.records.view().row(chunk.begin), cloud.records.view().row(chunk.end)});
  });
  LasSummary summary;
  for (const LasSummary& part : of_worker) summary.include(part);
  summary.store_in(changed->header);
  // LAStools' spatial index refers to points by their position in the file.
  changed->erase_evlrs([](const Vlr& vlr) { return vlr.is("LAStools", 30); });
  return changed;
}

}  // namespace kpconv::io
