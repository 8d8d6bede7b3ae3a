#include <lzf.h>

#include <limits>

#include "io/pcd/pcd.hpp"
#include "io/rows.hpp"
#include "io/strings.hpp"

namespace kpconv::io {
namespace {

void write_pcd_header(const Output& output, OutputFile& file, const PcdOrigin& pcd) {
  const int64_t count = output.count;
  std::vector<std::string> lines = pcd.comments;
  if (lines.empty()) lines.emplace_back("# .PCD v0.7 - Point Cloud Data file format");
  std::string names = "FIELDS", sizes = "SIZE", types = "TYPE", counts = "COUNT";
  size_t values = 0;
  for (const PcdProperty& property : pcd.properties) {
    if (property.name.size() > longest_pcd_name)
      refuse(output.path, "the name of the field {} has over {} bytes", excerpt(property.name),
             longest_pcd_name);
    values += property.count;
    // PDAL writes X, Y and Z, which PCL and Open3D do not take for coordinates.
    const bool is_axis = property.name == "X" || property.name == "Y" || property.name == "Z";
    names += ' ' + (is_axis ? lower_case(property.name) : property.name);
    sizes += fmt::format(" {}", size_of(property.type));
    types += {' ', pcd_type_letter(property.type)};
    counts += fmt::format(" {}", property.count);
  }
  lines.insert(
      lines.end(),
      {"VERSION 0.7", names, sizes, types, counts, fmt::format("WIDTH {}", count / pcd.height),
       fmt::format("HEIGHT {}", pcd.height), "VIEWPOINT " + pcd.viewpoint, fmt::format("POINTS {}", count),
       fmt::format("DATA {}", pcd_encodings[static_cast<size_t>(pcd.encoding)])});
  std::string text;
  for (const std::string& line : lines) text += as_one_line(line).append(pcd.newline);
  write_header(output, file, text, values, max_pcd_values, "values for a point");
}

/// The property that is this field and nothing else.
std::optional<size_t> find_property(const PcdOrigin& pcd, const std::string& name) {
  for (size_t i = 0; i < pcd.properties.size(); ++i) {
    const PcdProperty& property = pcd.properties[i];
    if (property.count == 1 && !property.is_packed_color() && same_name(property.name, name)) return i;
  }
  return std::nullopt;
}

/// Copies the source's rows, with each change in place of its namesake or else at the end.
class ChangedPcd final : public Sink {
 public:
  ChangedPcd(const Output& output, const CloudData& first, const PcdOrigin& source, OutputFile& file)
      : Sink(output, file), pcd_(source) {
    for (const Change& change : first.changes) {
      const std::string name = first.stored_name(change);
      const std::optional<size_t> replaced = splicer_.replaced.emplace_back(find_property(source, name));
      (replaced ? pcd_.properties[*replaced] : pcd_.properties.emplace_back()) = {name, change.field.type};
    }
    const bool ascii = pcd_.encoding == PcdEncoding::ascii;
    if (ascii) splicer_.separator = ' ';
    splicer_.append_value = ascii ? append_text_value : append_binary_value;
    splicer_.take_row = [ascii, properties = source.properties](std::string_view& text,
                                                                std::vector<std::string_view>& cells) {
      cells.clear();
      for (const PcdProperty& property : properties) {
        const char* const start = text.data();
        for (int64_t i = 0; ascii && i < property.count; ++i) take_word(text);
        if (!ascii) text.remove_prefix(property.size());
        cells.emplace_back(start, text.data());
        if (ascii) cells.back() = trimmed(cells.back());
      }
    };
    // The format counts compressed bytes in 32 bits, and LZF can lengthen them a little.
    if (compressed() && output.count * pcd_.row_size() > std::numeric_limits<int32_t>::max()) {
      pcd_.encoding = PcdEncoding::binary;
      output.warn("is too large to be compressed, and is written as binary");
    }
    if (compressed()) columns_.resize(output.count * pcd_.row_size());
    write_pcd_header(output, file, pcd_);
  }

  void write(const CloudData& batch) override {
    splicer_.write(threads_, batch, [&](ByteSpan bytes) {
      if (!compressed()) return file_.write(bytes);
      const int64_t rows = std::ssize(bytes) / pcd_.row_size();
      transpose(pcd_, output_.count, written_, rows, [&](int64_t from, int64_t to, int64_t size) {
        std::copy_n(&bytes[from], size, &columns_[to]);
      });
      written_ += rows;
    });
  }

  void finish() override {
    if (compressed()) write_compressed();
  }

 private:
  bool compressed() const { return pcd_.encoding == PcdEncoding::binary_compressed; }

  /// Pieces of LZF that follow each other are LZF too.
  void write_compressed() const {
    constexpr int64_t piece_size = 1 << 20;
    const auto compress = [&](Chunk chunk, Bytes& bytes) {
      const int64_t size = chunk.end - chunk.begin;
      bytes.resize(size + size / 16 + 64);
      bytes.resize(lzf_compress(&columns_[chunk.begin], size, bytes.data(), bytes.size()));
    };
    Bytes data(2 * sizeof(uint32_t));
    encode_in_order(threads_, std::ssize(columns_), piece_size, compress,
                    [&](ByteSpan bytes) { append(data, bytes); });
    store(data.data(), std::array{static_cast<uint32_t>(data.size() - 2 * sizeof(uint32_t)),
                                  static_cast<uint32_t>(columns_.size())});
    file_.write(data);
  }

  PcdOrigin pcd_;
  Splicer splicer_;
  Bytes columns_;  ///< All the points, until they are compressed.
  int64_t written_ = 0;
};

class NewPcd final : public Sink {
 public:
  NewPcd(const Output& output, const CloudData& first, const PcdOrigin* source, OutputFile& file)
      : Sink(output, file) {
    if (source != nullptr) {
      pcd_.comments = source->comments;
      pcd_.viewpoint = source->viewpoint;
      pcd_.height = source->height;
    } else {
      warn_of_dropped(output, first);
    }
    // PCL's point types have floats, so doubles are kept for coordinates that need them.
    bool needs_doubles = false;
    if (!first.single_precision)
      output.survey([&](const CloudData& batch) { needs_doubles |= loss_in_floats(threads_, batch) != 0; });
    TakenNames taken{"_", "rgb", "rgba"};
    for (const char* axis : {"x", "y", "z"})
      add(taken.claim(axis), needs_doubles ? Scalar::float64 : Scalar::float32);
    const std::vector<std::string> packed = packed_colors(first);
    const int64_t color_position = row_size_;
    if (!packed.empty())
      declare(packed.size() == 4 ? "rgba" : "rgb", packed.size() == 4 ? Scalar::uint32 : Scalar::float32);
    for (const Column& column : first.columns()) {
      const std::string& name = column.field.name;
      if (const auto channel = std::find(packed.begin(), packed.end(), name); channel != packed.end()) {
        fields_.push_back({name, Scalar::uint8, color_position + (channel - packed.begin())});
      } else {
        add(claim_plain_name(output, name, taken), portable_type(column));
      }
    }
    write_pcd_header(output, file, pcd_);
  }

  void write(const CloudData& batch) override {
    rounded_.look_at(threads_, batch);
    write_packed(threads_, file_, batch, fields_, row_size_);
  }

  void finish() override { rounded_.warn(output_); }

 private:
  /// The fields for each byte of a packed colour. Deeper colours stay fields of their own.
  static std::vector<std::string> packed_colors(const CloudData& cloud) {
    std::vector<std::string> names;
    for (const char* name : {"blue", "green", "red", "alpha"}) {
      const std::optional<Column> column = cloud.find(name);
      if (!column) break;
      const Scalar type = column->plain_type();
      if (type != Scalar::uint8 &&
          (type != Scalar::uint16 || column->changed || !is_color(name) || cloud.color_range() > 255))
        break;
      names.push_back(column->field.name);
    }
    if (names.size() < 3) names.clear();
    return names;
  }

  void declare(const std::string& name, Scalar type) {
    pcd_.properties.push_back({name, type});
    row_size_ += size_of(type);
  }

  void add(const std::string& name, Scalar type) {
    fields_.push_back({name, type, row_size_});
    declare(name, type);
  }

  PcdOrigin pcd_;
  int64_t row_size_ = 0;
  std::vector<Field> fields_;
  RoundedFields rounded_;
};

std::unique_ptr<Sink> create(const Output& output, const CloudData& first, OutputFile& file) {
  const auto* source = dynamic_cast<const PcdOrigin*>(first.origin.get());
  // A change to a part of a property, such as the red of a packed colour, needs a new layout.
  const auto fits_rows = [&](const Change& change) {
    const std::string& name = change.field.name;
    if (same_name(name, "rgb") || same_name(name, "rgba")) return false;
    const auto is_namesake = [&](const Field& field) { return same_name(field.name, name); };
    return find_property(*source, name) ||
           std::none_of(first.fields.begin(), first.fields.end(), is_namesake);
  };
  if (source != nullptr && !source->properties.empty() &&
      std::all_of(first.changes.begin(), first.changes.end(), fits_rows))
    return std::make_unique<ChangedPcd>(output, first, *source, file);
  return std::make_unique<NewPcd>(output, first, source, file);
}

}  // namespace

Format pcd_format() { return {"PCD", ".pcd", starts_like_pcd, open_pcd, nullptr, create}; }

}  // namespace kpconv::io
