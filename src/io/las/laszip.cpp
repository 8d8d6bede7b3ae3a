#include "io/las/laszip.hpp"

#include <laszip/laszip_api.h>

#include <cerrno>
#include <sstream>

namespace kpconv::io {
namespace {

/// Where a record's parts lie, and their way to and from LASzip's point.
class RecordLayout {
 public:
  explicit RecordLayout(const LasHeader& header)
      : size(header.get(LasHeader::record_size)), format_(header.point_format()) {}

  void pack(laszip_point& point, std::byte* record) const {
    if (format_ >= 6) {
      const int flags = point.extended_classification_flags | point.extended_scanner_channel << 4 |
                        point.scan_direction_flag << 6 | point.edge_of_flight_line << 7;
      record[14] =
          static_cast<std::byte>(point.extended_return_number | point.extended_number_of_returns << 4);
      record[15] = static_cast<std::byte>(flags);
    }
    for_each_part(point, [&](void* part, size_t at, size_t bytes) { std::memcpy(record + at, part, bytes); });
  }

  void unpack(const std::byte* record, laszip_point& point) const {
    for_each_part(point, [&](void* part, size_t at, size_t bytes) { std::memcpy(part, record + at, bytes); });
    if (format_ < 6) return;
    const auto [returns, flags] = load<std::array<std::uint8_t, 2>>(record + 14);
    point.extended_point_type = 1;
    point.extended_return_number = returns & 15;
    point.extended_number_of_returns = returns >> 4;
    point.extended_classification_flags = flags & 15;
    point.extended_scanner_channel = flags >> 4 & 3;
    point.scan_direction_flag = flags >> 6 & 1;
    point.edge_of_flight_line = flags >> 7;
    // LASzip wants these in their older places too.
    point.synthetic_flag = flags & 1;
    point.keypoint_flag = flags >> 1 & 1;
    point.withheld_flag = flags >> 2 & 1;
  }

  const size_t size;

 private:
  template <class Copy>
  void for_each_part(laszip_point& point, const Copy& copy) const {
    size_t at = 0;
    const auto next = [&](void* part, size_t bytes) {
      copy(part, at, bytes);
      at += bytes;
    };
    if (format_ < 6) {
      next(&point, 20);
    } else {
      next(&point, 14);
      at += 2;
      next(&point.extended_classification, 1);
      next(&point.user_data, 1);
      next(&point.extended_scan_angle, 2);
      next(&point.point_source_ID, 2);
    }
    if (format_ != 0 && format_ != 2) next(&point.gps_time, 8);
    if (has_color(format_)) next(point.rgb, 6);
    if (has_infrared(format_)) next(&point.rgb[3], 2);
    if (has_waveforms(format_)) next(point.wave_packet, 29);
    if (at < size) next(point.extra_bytes, size - at);
  }

  int format_;
};

class Coder {
 public:
  /// LASzip does not survive every failed allocation, so the room for its models is tried first.
  explicit Coder(const RecordLayout& layout) {
    const size_t room = (8 << 20) + layout.size * (32 << 10);
    void* const pages = allocate_pages(room);
    if (pages == nullptr) throw std::bad_alloc();
    release_pages(pages, room);
    errno = 0;
    if (laszip_create(&handle) != 0) throw std::bad_alloc();
    laszip_get_point_pointer(handle, &point);
  }
  Coder(const Coder&) = delete;
  Coder& operator=(const Coder&) = delete;
  ~Coder() {
    // A coder that ran out of memory is half built, and its destructors would crash.
    if (starved_) return;
    // Whichever is not open declines.
    laszip_close_reader(handle);
    laszip_close_writer(handle);
    laszip_destroy(handle);
  }

  /// LASzip reports a failed allocation as it does damage.
  bool succeeded(laszip_I32 status) {
    starved_ = status != 0 && errno == ENOMEM;
    if (starved_) throw std::bad_alloc();
    return status == 0;
  }

  void require(laszip_I32 status) {
    if (succeeded(status)) return;
    laszip_CHAR* message = nullptr;
    laszip_get_error(handle, &message);
    fail(ErrorCode::unsupported, "LASzip cannot compress the points: {}", message);
  }

  laszip_POINTER handle = nullptr;
  laszip_point* point = nullptr;

 private:
  bool starved_ = false;
};

}  // namespace

void require_laszip(std::string_view, const std::filesystem::path&) {}

std::optional<uint64_t> decompress_records(const LasHeader& header, ByteSpan file,
                                           std::span<std::byte> records, bool basic_fields) {
  const RecordLayout layout(header);
  std::istringstream stream{std::string(as_text(file))};
  Coder coder(layout);
  constexpr laszip_U32 basic = laszip_DECOMPRESS_SELECTIVE_Z | laszip_DECOMPRESS_SELECTIVE_CLASSIFICATION |
                               laszip_DECOMPRESS_SELECTIVE_FLAGS | laszip_DECOMPRESS_SELECTIVE_INTENSITY |
                               laszip_DECOMPRESS_SELECTIVE_POINT_SOURCE;
  if (basic_fields) laszip_decompress_selective(coder.handle, basic);
  laszip_BOOL compressed = 0;
  if (!coder.succeeded(laszip_open_reader_stream(coder.handle, stream, &compressed))) return std::nullopt;
  for (size_t at = 0; at < records.size(); at += layout.size) {
    if (!coder.succeeded(laszip_read_point(coder.handle))) return std::nullopt;
    layout.pack(*coder.point, &records[at]);
  }
  return stream.tellg();
}

Bytes compress_records(const LasHeader& header, ByteSpan records) {
  const RecordLayout layout(header);
  std::ostringstream stream;
  Coder coder(layout);
  laszip_header* settings = nullptr;
  coder.require(laszip_get_header_pointer(coder.handle, &settings));
  settings->version_minor = 4;
  settings->point_data_format = header.point_format();
  settings->point_data_record_length = layout.size;
  coder.require(laszip_request_native_extension(coder.handle, 1));
  coder.require(laszip_set_chunk_size(coder.handle, records.size() / layout.size));
  coder.require(laszip_open_writer_stream(coder.handle, stream, /*compress=*/1, /*do_not_write_header=*/1));
  for (size_t at = 0; at < records.size(); at += layout.size) {
    layout.unpack(&records[at], *coder.point);
    coder.require(laszip_write_point(coder.handle));
  }
  coder.require(laszip_close_writer(coder.handle));
  // LASzip does not see all failures of its stream.
  if (!stream) throw std::bad_alloc();
  // The position of a table, the chunk, and that table.
  const ByteSpan written = as_bytes(stream.view());
  return {written.begin() + sizeof(uint64_t), written.begin() + load<int64_t>(written.data())};
}

}  // namespace kpconv::io
