#pragma once

/// LAS 1.0 to 1.5, compressed or not. A cloud's records are the file's own.

#include <array>

#include "io/formats.hpp"

namespace kpconv::io {

/// The public header block, as bytes, so that what is not set stays as it was.
struct LasHeader {
  template <class T>
  struct Slot {
    size_t position;
  };
  static constexpr Slot<std::uint16_t> encoding{6};
  static constexpr Slot<std::uint8_t> major_version{24}, minor_version{25};
  static constexpr size_t software_position = 58;
  static constexpr Slot<std::uint16_t> size{94};
  static constexpr Slot<uint32_t> points_start{96}, vlr_count{100};
  static constexpr Slot<std::uint8_t> format_byte{104};
  static constexpr Slot<std::uint16_t> record_size{105};
  static constexpr Slot<uint32_t> legacy_count{107};
  static constexpr Slot<std::array<uint32_t, 5>> legacy_return_counts{111};
  static constexpr Slot<std::array<double, 3>> scales{131}, offsets{155};
  static constexpr Slot<std::array<double, 6>> bounds{179};  ///< The highest x, the lowest x, then y and z.
  static constexpr Slot<uint64_t> waveforms_start{227}, evlrs_start{235};
  static constexpr Slot<uint32_t> evlr_count{243};
  static constexpr Slot<uint64_t> count{247};
  static constexpr Slot<std::array<uint64_t, 15>> return_counts{255};

  static constexpr size_t size_1_0 = 227, size_1_3 = 235, size_1_4 = 375;
  static constexpr int standard_time_bit = 1, internal_waveforms_bit = 2, wkt_bit = 16;  ///< In `encoding`.
  static constexpr int compressed_bit = 128;  ///< In `format_byte`.

  Bytes bytes;

  /// What the file's version does not have reads as 0 and is not set.
  template <class T>
  T get(Slot<T> slot) const {
    return has(slot.position + sizeof(T)) ? load<T>(&bytes[slot.position]) : T{};
  }
  template <class T>
  void set(Slot<T> slot, std::type_identity_t<T> value) {
    if (has(slot.position + sizeof(T))) store(&bytes[slot.position], value);
  }

  int point_format() const { return get(format_byte) & 63; }
  bool compressed() const { return (get(format_byte) & compressed_bit) != 0; }
  /// Where the two counts differ, the standard trusts the old one unless it is 0.
  uint64_t point_count() const { return get(legacy_count) != 0 ? get(legacy_count) : get(count); }
  std::array<Field, 3> axes() const;

 private:
  bool has(size_t end) const {
    const auto minor = load<std::uint8_t>(&bytes[minor_version.position]);
    return end <= bytes.size() && end <= (minor < 3 ? size_1_0 : minor == 3 ? size_1_3 : size_1_4);
  }
};

/// A variable-length record before the points or, if `extended`, after them.
struct Vlr {
  Bytes bytes;  ///< With its header.
  bool extended = false;

  static constexpr size_t length_position = 20;
  static constexpr size_t header_size(bool is_extended) { return is_extended ? 60 : 54; }
  static Vlr make(std::string_view user, std::uint16_t id, std::string_view description, ByteSpan payload);

  std::string_view user() const { return slot_text(ByteSpan(bytes).subspan(2, 16)); }
  bool is(std::string_view user_id, int id) const {
    return user() == user_id && load<std::uint16_t>(&bytes[18]) == id;
  }
  ByteSpan payload() const { return ByteSpan(bytes).subspan(header_size(extended)); }

  bool describes_extra_bytes() const { return is("LASF_Spec", 4); }
  bool describes_compression() const { return is("laszip encoded", 22204); }
  bool describes_crs() const { return user() == "LASF_Projection" || is("liblas", 2112); }
};

/// Everything in a file but its points, in the file's order. COPC's index is not kept.
struct LasOrigin final : Origin {
  LasHeader header;
  std::vector<Vlr> vlrs;
  Bytes before_points;
  Bytes after_points;
  std::vector<Vlr> evlrs;
  Bytes after_evlrs;
  /// Where the waveforms start, counted from the end of the points.
  std::optional<uint64_t> waveforms_after_points;

  /// The VLRs and then the EVLRs.
  std::vector<const Vlr*> all_vlrs() const;
  /// Removes the EVLRs that `unwanted` picks.
  void erase_evlrs(bool (*unwanted)(const Vlr&));

  std::vector<std::string> extras() const override;
  std::unique_ptr<Origin> for_new_points(const ContextState& context, CloudData& cloud) const override;
  bool has_las_classes() const override { return true; }
};

constexpr int last_point_format = 10;
inline bool has_infrared(int point_format) { return point_format == 8 || point_format == 10; }
inline bool has_color(int point_format) {
  return point_format == 2 || point_format == 3 || point_format == 5 || point_format == 7 ||
         has_infrared(point_format);
}
inline bool has_waveforms(int point_format) {
  return point_format == 4 || point_format == 5 || point_format >= 9;
}

/// The fields after x, y and z that every record of the point format has.
std::vector<Field> standard_fields(int point_format);
int64_t standard_size(int point_format);
/// The standard field of this name, which the point format must have.
Field standard_field(int point_format, std::string_view name);

/// The standard fields, then the described extra bytes.
std::vector<Field> las_fields(const LasOrigin& las);
/// Describes fields that follow all else in a record, and lengthens the header's records by them.
void add_extra_bytes(const std::filesystem::path& path, std::span<const Field> fields, LasOrigin& las);
constexpr size_t max_described_fields = 341;

/// What a header says about the points.
struct LasSummary {
  std::array<Range, 3> axes;
  std::array<uint64_t, 16> of_return{};

  void include(const LasSummary& other);
  void include(const LasHeader& header, ByteSpan records);
  void store_in(LasHeader& header) const;
};

Contents open_las(const Input& input);

/// A column's way into a record.
struct Transfer {
  size_t column;  ///< Among the cloud's `columns`.
  Field to;
  double factor = 1;
};

/// How a cloud's points become LAS records.
struct LasPlan {
  LasOrigin las;
  /// What each record starts as. Empty where it starts as the cloud's own, with its coordinates.
  Bytes blank;
  std::vector<Transfer> transfers;
};

/// Throws if `plan_conversion` cannot hold the cloud's coordinates.
void check_las_conversion(const CloudData& cloud, const std::filesystem::path& path);
/// For a cloud of another format, as LAS 1.4.
LasPlan plan_conversion(const Output& output, const CloudData& first);

}  // namespace kpconv::io
