#include "io/ply/ply.hpp"
#include "io/rows.hpp"
#include "io/strings.hpp"

namespace kpconv::io {
namespace {

std::string declaration(const Field& field) {
  return fmt::format("property {} {}", ply_type_name(field.type), field.name);
}

void write_ply_header(const Output& output, OutputFile& file, std::string_view text, size_t declarations) {
  write_header(output, file, text, declarations, max_declarations, "elements and properties");
}

/// Copies the source, with each change in place of its namesake or else after a vertex's values.
class ChangedPly final : public Sink {
 public:
  ChangedPly(const Output& output, const CloudData& first, std::shared_ptr<const PlyOrigin> ply,
             OutputFile& file)
      : Sink(output, file), ply_(std::move(ply)) {
    const PlyHeader& header = ply_->header;
    std::vector<Field> fields;
    for (const Change& change : first.changes) {
      fields.emplace_back(change.field).name = first.stored_name(change);
      splicer_.replaced.push_back(header.vertices().find(fields.back().name));
    }
    splicer_.take_row = [&header](std::string_view& text, std::vector<std::string_view>& cells) {
      header.take_row(header.vertices(), text, cells);
      if (header.encoding == PlyEncoding::text)
        std::transform(cells.begin(), cells.end(), cells.begin(), trimmed);
    };
    if (header.encoding == PlyEncoding::text) splicer_.separator = ' ';
    splicer_.append_value = [&header](Bytes& bytes, const Change& change, int64_t row) {
      if (header.encoding == PlyEncoding::text) return append_text_value(bytes, change, row);
      append_binary_value(bytes, change, row);
      if (header.encoding == PlyEncoding::big_endian)
        std::reverse(bytes.end() - change.values.cols(), bytes.end());
    };
    write_ply_header(output, file, header_text(fields), header.declarations + splicer_.added());
    file.write(ply_->before_vertices);
  }

  void write(const CloudData& batch) override {
    splicer_.write(threads_, batch, [&](ByteSpan bytes) { file_.write(bytes); });
  }

  void finish() override { file_.write(ply_->after_vertices); }

 private:
  std::string header_text(const std::vector<Field>& changes) const {
    const PlyHeader& header = ply_->header;
    const std::vector<PlyProperty>& properties = header.vertices().properties;
    std::vector<std::string> lines;
    for (const PlyProperty& property : properties) lines.emplace_back(property.line);
    std::string added;
    for (size_t i = 0; i < changes.size(); ++i) {
      if (const std::optional<size_t> replaced = splicer_.replaced[i]) {
        lines[*replaced] = declaration(changes[i]);
      } else {
        added += std::string(header.newline) + declaration(changes[i]);
      }
    }
    lines.back() += added;
    std::string text = ply_->header_text.substr(0, header.size);
    for (size_t i = lines.size(); i-- > 0;)
      text.replace(properties[i].line.data() - ply_->header_text.data(), properties[i].line.size(), lines[i]);
    return text;
  }

  std::shared_ptr<const PlyOrigin> ply_;
  Splicer splicer_;
};

class NewPly final : public Sink {
 public:
  NewPly(const Output& output, const CloudData& first, OutputFile& file) : Sink(output, file) {
    TakenNames taken;
    for (const char* axis : {"x", "y", "z"})
      add(taken.claim(axis), first.single_precision ? Scalar::float32 : Scalar::float64);
    for (const Column& column : first.columns())
      add(claim_plain_name(output, column.field.name, taken), portable_type(column));
    warn_of_dropped(output, first);

    std::string header = "ply\nformat binary_little_endian 1.0\n";
    if (const auto* comments = dynamic_cast<const PlyComments*>(first.origin.get())) {
      for (const std::string& line : comments->lines) header += as_one_line(line) + '\n';
    }
    header += fmt::format("element vertex {}\n", output.count);
    for (const Field& field : fields_) header += declaration(field) + '\n';
    write_ply_header(output, file, header + "end_header\n", 1 + fields_.size());
  }

  void write(const CloudData& batch) override {
    rounded_.look_at(threads_, batch);
    write_packed(threads_, file_, batch, fields_, vertex_size_);
  }

  void finish() override { rounded_.warn(output_); }

 private:
  void add(const std::string& name, Scalar type) {
    fields_.push_back({name, type, vertex_size_});
    vertex_size_ += size_of(type);
  }

  std::vector<Field> fields_;
  int64_t vertex_size_ = 0;
  RoundedFields rounded_;
};

std::unique_ptr<Sink> create(const Output& output, const CloudData& first, OutputFile& file) {
  if (auto ply = std::dynamic_pointer_cast<const PlyOrigin>(first.origin))
    return std::make_unique<ChangedPly>(output, first, std::move(ply), file);
  return std::make_unique<NewPly>(output, first, file);
}

}  // namespace

Format ply_format() { return {"PLY", ".ply", starts_like_ply, open_ply, nullptr, create}; }

}  // namespace kpconv::io
