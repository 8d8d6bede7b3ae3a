#include <limits>

#include "io/las.hpp"
#include "io/laz.hpp"
#include "io/text.hpp"

namespace kpconv::io {
namespace {

const LasOrigin* las_origin(const CloudData& cloud) {
  return dynamic_cast<const LasOrigin*>(cloud.origin.get());
}

void check_codes(const Output& output, int point_format) {
  const int32_t highest = point_format < 6 ? 31 : 255;
  const auto outside = [&](int32_t code) { return code < -1 || code > highest; };
  const auto bad = std::find_if(output.codes.begin(), output.codes.end(), outside);
  if (bad == output.codes.end()) return;
  fail(ErrorCode::unsupported,
       "cannot write {}: class code {} does not fit LAS point format {}, which holds 0 to {}; write PLY "
       "instead{}",
       output.path.string(), *bad, point_format, highest,
       *bad > 0 && *bad <= 255 ? ", or convert the input to LAS 1.4 with point format 6 or above" : "");
}

template <bool compressed>
void check(const Output& output) {
  const LasOrigin* las = las_origin(output.cloud);
  const int format = las != nullptr ? las->header.point_format() : 6;
  const int64_t extra_bytes = las != nullptr ? output.cloud.records.cols() - standard_size(format) : 0;
  if (compressed) require_laz("write", output.path, format, extra_bytes);
  check_codes(output, format);
  if (las == nullptr) check_las_conversion(output);
}

/// The VLRs, with a compression record only if one is needed.
std::vector<Vlr> vlrs_to_write(const LasOrigin& las, bool compressed) {
  std::vector<Vlr> vlrs = las.vlrs;
  const auto describes_compression = std::mem_fn(&Vlr::describes_compression);
  if (compressed && las.header.compressed()) {
    Vlr& kept = *std::find_if(vlrs.begin(), vlrs.end(), describes_compression);
    kept = describe_compression(las.header, &kept);
    return vlrs;
  }
  std::erase_if(vlrs, describes_compression);
  if (compressed) vlrs.push_back(describe_compression(las.header, nullptr));
  return vlrs;
}

/// The header with the positions and counts of what comes before the points.
LasHeader header_to_write(const LasOrigin& las, const std::vector<Vlr>& vlrs, bool compressed) {
  LasHeader header = las.header;
  uint64_t points_start = header.bytes.size() + las.before_points.size();
  for (const Vlr& vlr : vlrs) points_start += vlr.bytes.size();
  if (points_start > std::numeric_limits<uint32_t>::max()) {
    fail(ErrorCode::unsupported, "LAS cannot hold {} bytes before its points", points_start);
  }
  header.set(LasHeader::points_start, points_start);
  header.set(LasHeader::vlr_count, vlrs.size());
  header.set(LasHeader::format_byte, header.point_format() | (compressed ? LasHeader::compressed_bit : 0));
  return header;
}

void point_past_points(const LasOrigin& las, uint64_t points_end, LasHeader& header) {
  if (las.waveforms_after_points)
    header.set(LasHeader::waveforms_start, points_end + *las.waveforms_after_points);
  if (header.get(LasHeader::evlr_count) == 0) return;
  header.set(LasHeader::evlr_count, las.evlrs.size());
  header.set(LasHeader::evlrs_start, las.evlrs.empty() ? 0 : points_end + las.after_points.size());
}

void write_las(const Threads& threads, const CloudData& cloud, bool compressed, OutputFile& file) {
  const LasOrigin& las = *las_origin(cloud);
  const Field classification = standard_field(las.header.point_format(), class_name);
  const int64_t record_size = cloud.records.cols();
  const auto records_of = [&](Chunk chunk, Bytes& bytes) {
    append(bytes, {cloud.records.view().row(chunk.begin), cloud.records.view().row(chunk.end)});
    if (!cloud.labels) return;
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      classification.set(&bytes[(row - chunk.begin) * record_size], (*cloud.labels)[row]);
    }
  };

  const std::vector<Vlr> vlrs = vlrs_to_write(las, compressed);
  LasHeader header = header_to_write(las, vlrs, compressed);
  uint64_t points_end = header.get(LasHeader::points_start) + (compressed ? 0 : cloud.records.size());
  std::vector<Bytes> pieces;
  if (compressed) pieces = compress_points(threads, header, cloud.size(), records_of);
  for (const Bytes& piece : pieces) points_end += piece.size();
  point_past_points(las, points_end, header);

  file.write(header.bytes);
  for (const Vlr& vlr : vlrs) file.write(vlr.bytes);
  file.write(las.before_points);
  for (const Bytes& piece : pieces) file.write(piece);
  if (!compressed) write_rows(threads, file, cloud.size(), records_of);
  file.write(las.after_points);
  for (const Vlr& vlr : las.evlrs) file.write(vlr.bytes);
  file.write(las.after_evlrs);
}

template <bool compressed>
void write(const ContextState& context, const Output& output, OutputFile& file) {
  if (lower_case(output.path.filename().string()).ends_with(".copc.laz")) {
    context.warn(fmt::format("{} is plain LAZ, without COPC's index", output.path.string()));
  }
  if (las_origin(output.cloud) != nullptr) return write_las(context.threads, output.cloud, compressed, file);
  write_las(context.threads, convert_to_las(context, output), compressed, file);
}

bool recognizes(std::string_view start) { return start.starts_with("LASF"); }

}  // namespace

Format las_format() { return {"LAS", ".las", recognizes, read_las, check<false>, write<false>}; }
Format laz_format() { return {"LAZ", ".laz", recognizes, read_las, check<true>, write<true>}; }

}  // namespace kpconv::io
