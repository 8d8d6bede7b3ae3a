/// The layout of LAS's point records.

#include "io/las/las.hpp"

namespace kpconv::io {
namespace {

/// One entry of the VLR that describes extra bytes.
struct Descriptor {
  std::uint16_t reserved;
  std::uint8_t type;     ///< 0 is opaque; 1 to 10 are `Scalar`; 11 to 20 are pairs and 21 to 30 triples.
  std::uint8_t options;  ///< For an opaque entry, its size.
  std::array<char, 32> name;
  std::array<std::byte, 4> unused;
  std::array<std::byte, 72> no_data_and_range;
  std::array<double, 3> scales;
  std::array<double, 3> offsets;
  std::array<char, 32> description;

  static constexpr int no_data_bit = 1, scale_bit = 8, offset_bit = 16;
};
static_assert(sizeof(Descriptor) == 192 && max_described_fields == 65535 / sizeof(Descriptor));

/// Lays fields out one after another.
struct Layout {
  std::vector<Field> fields;
  int64_t size = 3 * sizeof(int32_t);

  void add(Scalar type, std::initializer_list<const char*> names) {
    for (const char* name : names) {
      fields.push_back({name, type, size});
      size += size_of(type);
    }
  }

  void add_bits(std::initializer_list<std::pair<const char*, int>> parts) {
    int first_bit = 0;
    for (const auto& [name, bits] : parts) {
      fields.push_back({name, Scalar::uint8, size, first_bit, bits});
      first_bit += bits;
    }
    ++size;
  }
};

Layout standard_layout(int format) {
  Layout layout;
  layout.add(Scalar::uint16, {"intensity"});
  if (format < 6) {
    layout.add_bits({{"return_number", 3},
                     {"number_of_returns", 3},
                     {"scan_direction_flag", 1},
                     {"edge_of_flight_line", 1}});
    layout.add_bits({{"classification", 5}, {"synthetic", 1}, {"key_point", 1}, {"withheld", 1}});
    layout.add(Scalar::int8, {"scan_angle_rank"});
    layout.add(Scalar::uint8, {"user_data"});
  } else {
    layout.add_bits({{"return_number", 4}, {"number_of_returns", 4}});
    layout.add_bits({{"synthetic", 1},
                     {"key_point", 1},
                     {"withheld", 1},
                     {"overlap", 1},
                     {"scanner_channel", 2},
                     {"scan_direction_flag", 1},
                     {"edge_of_flight_line", 1}});
    layout.add(Scalar::uint8, {"classification", "user_data"});
    layout.add(Scalar::int16, {"scan_angle"});
  }
  layout.add(Scalar::uint16, {"point_source_id"});
  if (format != 0 && format != 2) layout.add(Scalar::float64, {"gps_time"});
  const bool has_nir = format == 8 || format == 10;
  if (format == 2 || format == 3 || format == 5 || format == 7 || has_nir) {
    layout.add(Scalar::uint16, {"red", "green", "blue"});
  }
  if (has_nir) layout.add(Scalar::uint16, {"nir"});
  if (has_waveforms(format)) {
    layout.add(Scalar::uint8, {"wavepacket_index"});
    layout.add(Scalar::uint64, {"wavepacket_offset"});
    layout.add(Scalar::uint32, {"wavepacket_size"});
    layout.add(Scalar::float32, {"return_point_wave_location", "x_t", "y_t", "z_t"});
  }
  return layout;
}

/// Returns false if the entry makes no sense or does not fit the record.
bool add_described(const Descriptor& entry, int64_t record_size, Layout& layout) {
  if (entry.type == 0) {
    if (layout.size + entry.options > record_size) return false;
    layout.size += entry.options;
    return true;
  }
  const auto type = static_cast<Scalar>((entry.type - 1) % 10);
  const int values = (entry.type - 1) / 10 + 1;
  if (values > 3 || layout.size + values * size_of(type) > record_size) return false;
  std::string name(slot_text(std::as_bytes(std::span(entry.name))));
  if (name.empty()) name = "extra";
  for (int i = 0; i < values; ++i) {
    layout.add(type, {(values == 1 ? name : fmt::format("{}_{}", name, i)).c_str()});
    Field& field = layout.fields.back();
    field.description = slot_text(std::as_bytes(std::span(entry.description)));
    if ((entry.options & Descriptor::scale_bit) != 0 && entry.scales[i] != 0) field.scale = entry.scales[i];
    if ((entry.options & Descriptor::offset_bit) != 0) field.offset = entry.offsets[i];
    if ((entry.options & Descriptor::no_data_bit) == 0) continue;
    // It is stored in eight bytes of the field's kind.
    const bool is_signed = static_cast<int>(type) % 2 == 1;
    const Scalar wide = !is_integer(type) ? Scalar::float64 : is_signed ? Scalar::int64 : Scalar::uint64;
    const double stored = Field{.type = wide, .position = int64_t{8} * i}.get(entry.no_data_and_range.data());
    field.no_data =
        (type == Scalar::float32 ? static_cast<float>(stored) : stored) * field.scale + field.offset;
  }
  return true;
}

/// Adds the described extra bytes to `layout`, and returns their entries.
std::vector<Descriptor> add_all_described(const LasOrigin& las, Layout& layout) {
  std::vector<Descriptor> entries;
  // The standard allows one such record, but some writers add another for each field that they append.
  for (const Vlr* vlr : las.all_vlrs()) {
    if (!vlr->describes_extra_bytes()) continue;
    for (ByteSpan rest = vlr->payload(); rest.size() >= sizeof(Descriptor);
         rest = rest.subspan(sizeof(Descriptor))) {
      const auto entry = load<Descriptor>(rest.data());
      if (!add_described(entry, las.header.get(LasHeader::record_size), layout)) return entries;
      entries.push_back(entry);
    }
  }
  return entries;
}

}  // namespace

std::array<Field, 3> LasHeader::axes() const {
  std::array<Field, 3> fields{{{"x", Scalar::int32, 0}, {"y", Scalar::int32, 4}, {"z", Scalar::int32, 8}}};
  for (int axis = 0; axis < 3; ++axis) {
    fields[axis].scale = get(scales)[axis];
    fields[axis].offset = get(offsets)[axis];
  }
  return fields;
}

std::vector<Field> standard_fields(int point_format) { return standard_layout(point_format).fields; }
int64_t standard_size(int point_format) { return standard_layout(point_format).size; }

Field standard_field(int point_format, std::string_view name) {
  const std::vector<Field> fields = standard_fields(point_format);
  return *std::find_if(fields.begin(), fields.end(), [&](const Field& field) { return field.name == name; });
}

std::vector<Field> las_fields(const LasOrigin& las) {
  Layout layout = standard_layout(las.header.point_format());
  add_all_described(las, layout);
  // In LASzip's compatibility mode, LAS 1.2 keeps the classes above 31 in an extra byte.
  const auto more = std::ranges::find(layout.fields, "LAS 1.4 classification", &Field::name);
  if (more != layout.fields.end() && more->type == Scalar::uint8 && las.header.point_format() < 6)
    std::ranges::find(layout.fields, class_name, &Field::name)->overflow = more->position;
  return layout.fields;
}

void add_extra_bytes(const std::filesystem::path& path, std::span<const Field> fields, LasOrigin& las) {
  if (fields.empty()) return;
  Layout layout = standard_layout(las.header.point_format());
  std::vector<Descriptor> entries = add_all_described(las, layout);
  const auto add = [&](int type, int64_t options, const std::string& name, const std::string& description) {
    Descriptor& entry = entries.emplace_back();
    entry.type = type;
    entry.options = options;
    name.copy(entry.name.data(), entry.name.size());
    description.copy(entry.description.data(), entry.description.size());
  };
  // Entries have no positions, so bytes that had none need one now.
  int64_t size = las.header.get(LasHeader::record_size);
  for (int64_t at = layout.size; at < size; at += entries.back().options) {
    // Readers take these bits of a size for a scale and an offset.
    int64_t piece = std::min<int64_t>(size - at, 255);
    while ((piece & (Descriptor::scale_bit | Descriptor::offset_bit)) != 0) --piece;
    add(0, piece, fmt::format("undescribed_{}", at), "");
  }
  for (const Field& field : fields) {
    add(static_cast<int>(field.type) + 1, 0, field.name, field.description);
    size += size_of(field.type);
  }
  if (entries.size() > max_described_fields || size > 65535) {
    refuse(path,
           "LAS holds {} extra fields and 65535 bytes a point, and this needs {} and {}; write PLY instead",
           max_described_fields, entries.size(), size);
  }
  las.header.set(LasHeader::record_size, size);
  const auto is_old = [](const Vlr& vlr) { return vlr.describes_extra_bytes(); };
  std::erase_if(las.vlrs, is_old);
  las.erase_evlrs(is_old);
  las.vlrs.push_back(Vlr::make("LASF_Spec", 4, "Extra bytes", std::as_bytes(std::span(entries))));
}

}  // namespace kpconv::io
