#include <cmath>

#include "io/crs/crs.hpp"
#include "io/las/las.hpp"
#include "io/las/laz.hpp"

namespace kpconv::io {
namespace {

LasHeader read_header(const InputFile& file) {
  LasHeader header{file.read(0, LasHeader::size_1_0)};
  const int major = header.get(LasHeader::major_version);
  const int minor = header.get(LasHeader::minor_version);
  if (major != 1 || minor > 5) {
    fail(ErrorCode::unsupported, "{} is LAS {}.{}; versions 1.0 to 1.5 can be read", file.path().string(),
         major, minor);
  }
  const size_t size = header.get(LasHeader::size);
  if (size < (minor >= 4 ? LasHeader::size_1_4 : LasHeader::size_1_0) ||
      size > header.get(LasHeader::points_start)) {
    reject(file, "is damaged: a header of {} bytes does not suit LAS 1.{} with points from byte {}", size,
           minor, header.get(LasHeader::points_start));
  }
  header.bytes = file.read(0, size);
  const int format = header.point_format();
  if (format > last_point_format) reject(file, "has the unknown point format {}", format);
  if (header.get(LasHeader::record_size) < standard_size(format)) {
    reject(file, "is damaged: its records have {} bytes, but point format {} needs {}",
           header.get(LasHeader::record_size), format, standard_size(format));
  }
  for (const Field& axis : header.axes()) {
    if (axis.scale != 0 && std::isfinite(std::abs(axis.scale) * 0x1p32 + std::abs(axis.offset))) continue;
    reject(file, "is damaged: {} has the scale {} and the offset {}", axis.name, axis.scale, axis.offset);
  }
  return header;
}

/// Reads `count` records from `at` on and leaves `at` after them.
std::vector<Vlr> read_vlrs(const InputFile& file, uint64_t& at, uint64_t end, uint32_t count, bool extended) {
  const uint64_t header_size = Vlr::header_size(extended);
  std::vector<Vlr> vlrs;
  while (vlrs.size() < count) {
    uint64_t length = 0;
    const bool has_header = at <= end && header_size <= end - at;
    if (has_header) {
      const Bytes stored = file.read(at + Vlr::length_position, sizeof(uint64_t));
      length = extended ? load<uint64_t>(stored.data()) : load<std::uint16_t>(stored.data());
    }
    if (!has_header || length > end - at - header_size) {
      reject(file, "is cut short or damaged: its header says {} {}variable-length records, but {} fit", count,
             extended ? "extended " : "", vlrs.size());
    }
    vlrs.push_back({file.read(at, header_size + length), extended});
    at += header_size + length;
  }
  return vlrs;
}

const Vlr* find_vlr(const LasOrigin& las, std::string_view user, int id) {
  for (const Vlr* vlr : las.all_vlrs()) {
    if (vlr->is(user, id)) return vlr;
  }
  return nullptr;
}

/// The first thing after the points that the header points to, or the end of the file.
uint64_t points_limit(const InputFile& file, const LasHeader& header) {
  uint64_t limit = file.size();
  const auto stop_at = [&](uint64_t start) {
    if (start >= header.get(LasHeader::points_start)) limit = std::min(limit, start);
  };
  if (header.get(LasHeader::evlr_count) != 0) stop_at(header.get(LasHeader::evlrs_start));
  if ((header.get(LasHeader::encoding) & LasHeader::internal_waveforms_bit) != 0) {
    stop_at(header.get(LasHeader::waveforms_start));
  }
  return limit;
}

StoredPoints locate_points(const ContextState& context, const InputFile& file, const LasOrigin& las) {
  const LasHeader& header = las.header;
  const uint64_t count = header.point_count();
  const int64_t record_size = header.get(LasHeader::record_size);
  if (header.compressed()) {
    require_laz("read", file.path(), header);
    const auto description =
        std::find_if(las.vlrs.begin(), las.vlrs.end(), std::mem_fn(&Vlr::describes_compression));
    if (description == las.vlrs.end())
      reject(file, "is damaged: it is compressed but has no compression record");
    return locate_chunks(file, header, description->payload(), points_limit(file, header));
  }
  const uint64_t start = header.get(LasHeader::points_start);
  const uint64_t present = (points_limit(file, header) - start) / record_size;
  if (present < count)
    reject(file, "is cut short: its header says {} points, but it holds {}", count, present);
  if (count == 0 && present > 0) {
    reject(file, "was not finished: its header says 0 points, but it holds {}; lasinfo's -repair mends that",
           present);
  }
  // A copy or a download that stopped may have made room for the rest.
  constexpr uint64_t probed = 16;
  const auto is_blank = [&](uint64_t first) {
    return std::ranges::all_of(file.read(start + first * record_size, probed * record_size),
                               [](std::byte byte) { return byte == std::byte{}; });
  };
  if (count >= 2 * probed && is_blank(count - probed) && !is_blank(0))
    reject(file, "is damaged: its last points are all zeros, as after a copy that stopped");
  if (present > count) {
    context.warn(fmt::format("{} has room for {} points, but only the {} in its header are read",
                             file.path().string(), present, count));
  }
  return {even_blocks(start, static_cast<int64_t>(count), record_size), start + count * record_size,
          [&file, axes = header.axes()](const Block& block, const Rows& rows) {
            file.read(block.start, rows.record_bytes());
            rows.decode_points(axes);
          }};
}

void read_after_points(const InputFile& file, uint64_t points_end, LasOrigin& las) {
  const uint32_t evlr_count = las.header.get(LasHeader::evlr_count);
  uint64_t at = evlr_count == 0 ? file.size() : las.header.get(LasHeader::evlrs_start);
  if (at < points_end)
    reject(file, "is damaged: its extended records start at byte {}, before its points end", at);
  const uint64_t evlrs_start = at;
  las.evlrs = read_vlrs(file, at, file.size(), evlr_count, true);
  las.after_points = file.read(points_end, evlrs_start - points_end);
  las.after_evlrs = file.read(at, file.size() - at);
  const uint64_t waveforms = las.header.get(LasHeader::waveforms_start);
  if (waveforms >= points_end && waveforms <= file.size())
    las.waveforms_after_points = waveforms - points_end;
}

void read_crs(const Input& input, const LasOrigin& las, CloudData& cloud) {
  const auto payload = [&](std::string_view user, int id) {
    const Vlr* vlr = find_vlr(las, user, id);
    return vlr != nullptr ? vlr->payload() : ByteSpan();
  };
  const std::string_view wkt = slot_text(payload("LASF_Projection", 2112));
  const ByteSpan keys = payload("LASF_Projection", 34735);
  StatedUnits stated = units_of_wkt(wkt);
  StatedUnits second = units_of_geo_keys(keys, payload("LASF_Projection", 34736));
  if ((las.header.get(LasHeader::encoding) & LasHeader::wkt_bit) == 0) std::swap(stated, second);
  stated.complete_from(second);
  stated.complete_from(units_of_wkt(slot_text(payload("liblas", 2112))));
  constexpr size_t empty_keys_size = 8;
  if (!input.options.units && !stated.has_horizontal() && (!wkt.empty() || keys.size() > empty_keys_size)) {
    input.context.warn(
        fmt::format("the coordinate reference system of {} names no known unit; x and y are taken as metres "
                    "unless --units says otherwise",
                    input.file.path().string()));
  }
  cloud.units = stated.units();
  const std::string code = code_of_geo_keys(keys);
  cloud.crs = !wkt.empty() ? wkt : !code.empty() ? code : slot_text(payload("liblas", 2112));
}

std::optional<Bounds> stated_bounds(const LasHeader& header) {
  const std::array<double, 6> stored = header.get(LasHeader::bounds);
  // A writer that does not know the bounds leaves zeros.
  if (header.point_count() == 0 || stored == std::array<double, 6>{}) return std::nullopt;
  const Bounds bounds{{stored[1], stored[3], stored[5]}, {stored[0], stored[2], stored[4]}};
  for (int axis = 0; axis < 3; ++axis) {
    const double extent = bounds.max[axis] - bounds.min[axis];
    if (!(extent >= 0 && extent <= std::abs(header.get(LasHeader::scales)[axis]) * 0x1p32))
      return std::nullopt;
  }
  return bounds;
}

}  // namespace

Contents open_las(const Input& input) {
  const InputFile& file = input.file;
  auto las = std::make_unique<LasOrigin>();
  las->header = read_header(file);
  const LasHeader& header = las->header;
  const uint64_t points_start = header.get(LasHeader::points_start);
  if (points_start > file.size()) {
    reject(file, "is cut short: it has {} bytes, and its points start at byte {}", file.size(), points_start);
  }
  uint64_t at = header.bytes.size();
  las->vlrs = read_vlrs(file, at, points_start, header.get(LasHeader::vlr_count), false);
  las->before_points = file.read(at, points_start - at);
  StoredPoints points = locate_points(input.context, file, *las);
  read_after_points(file, points.end, *las);

  // COPC's index describes chunks, which no output keeps.
  const auto is_copc = [](const Vlr& vlr) { return vlr.user() == "copc"; };
  const bool copc = std::erase_if(las->vlrs, is_copc) != 0;
  las->erase_evlrs(is_copc);

  CloudData cloud;
  cloud.format =
      fmt::format("{} 1.{}{}, point format {}", header.compressed() ? "LAZ" : "LAS",
                  header.get(LasHeader::minor_version), copc ? " (COPC)" : "", header.point_format());
  cloud.records = Array<std::byte>(0, header.get(LasHeader::record_size));
  cloud.fields = las_fields(*las);
  read_crs(input, *las, cloud);
  cloud.origin = std::move(las);
  return {std::move(cloud), std::move(points.blocks), std::move(points.read), stated_bounds(header),
          points.can_splice};
}

}  // namespace kpconv::io
