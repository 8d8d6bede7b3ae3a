#include <cmath>

#include "io/ply.hpp"
#include "io/text.hpp"

namespace kpconv::io {
namespace {

void append_label(Bytes& bytes, PlyEncoding encoding, int32_t label, bool after_blank) {
  if (encoding == PlyEncoding::text) {
    if (after_blank) bytes.push_back(std::byte{' '});
    const fmt::format_int digits(label);
    return append(bytes, as_bytes({digits.data(), digits.size()}));
  }
  append_number(bytes, label);
  if (encoding == PlyEncoding::big_endian) std::reverse(bytes.end() - sizeof label, bytes.end());
}

/// Copies the source, with the labels in place of its classification or else after each vertex's values.
void write_relabelled(const Threads& threads, const PlyOrigin& ply, const std::vector<int32_t>& labels,
                      OutputFile& file) {
  const PlyHeader& header = ply.header;
  const PlyElement& vertices = header.vertices();
  const std::optional<size_t> replaced = vertices.find(class_name);
  const std::string_view text = ply.text();
  const std::string_view line = vertices.properties[replaced.value_or(vertices.properties.size() - 1)].line;
  const size_t line_start = line.data() - text.data();
  const size_t line_end = line_start + line.size();
  file.write(as_bytes(text.substr(0, replaced ? line_start : line_end)));
  file.write(as_bytes(fmt::format("{}property int {}", replaced ? "" : header.newline, class_name)));
  file.write(as_bytes(text.substr(line_end, ply.run_starts.front() - line_end)));

  write_rows(threads, file, vertices.count, [&](Chunk chunk, Bytes& bytes) {
    std::string_view rest = ply.run(chunk.begin / point_grain);
    const char* copied = rest.data();
    std::vector<std::string_view> cells;
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      header.take_row(vertices, rest, cells);
      std::string_view old = replaced ? cells[*replaced] : rest.substr(0, 0);
      if (header.encoding == PlyEncoding::text) old = take_word(old);
      append(bytes, as_bytes({copied, old.data()}));
      append_label(bytes, header.encoding, labels[row], !replaced);
      copied = old.data() + old.size();
    }
    append(bytes, as_bytes({copied, rest.data() + rest.size()}));
  });
  file.write(as_bytes(text.substr(ply.run_starts.back())));
}

/// One word of plain ASCII, which is all that other readers take for a name.
std::string property_name(std::string name) {
  for (char& letter : name) {
    if (letter <= ' ' || letter > '~') letter = '_';
  }
  return name;
}

/// Where each column goes in a vertex, after the coordinates.
std::vector<Field> lay_out(const ContextState& context, const Output& output,
                           const std::vector<Column>& columns) {
  std::vector<Field> fields;
  std::vector<std::string> taken{"x", "y", "z"};
  int64_t position = 0;
  const auto add = [&](const std::string& name, Scalar type) {
    fields.push_back({name, type, position});
    position += size_of(type);
  };
  for (const std::string& axis : taken)
    add(axis, output.cloud.single_precision ? Scalar::float32 : Scalar::float64);
  for (const Column& column : columns) {
    const std::string& name = column.field.name;
    Scalar type = column.plain_type();
    if (type == Scalar::uint64 || type == Scalar::int64) {
      type = Scalar::float64;
      if (largest(context.threads, output.cloud.size(), [&](int64_t row) { return std::abs(column[row]); }) >=
          0x1p53) {
        context.warn(fmt::format("{} rounds the field {}, since PLY has no 64-bit integers",
                                 output.path.string(), excerpt(name)));
      }
    }
    if (name == class_name && type == Scalar::uint8) type = Scalar::int32;
    add(claim_name(property_name(name), taken), type);
    if (taken.back() == name) continue;
    context.warn(
        fmt::format("{} has the field {} as {}", output.path.string(), excerpt(name), excerpt(taken.back())));
  }
  return fields;
}

void write_new(const ContextState& context, const Output& output, OutputFile& file) {
  const CloudData& cloud = output.cloud;
  const std::vector<Column> columns = cloud.columns();
  const std::vector<Field> fields = lay_out(context, output, columns);
  warn_of_dropped(context, output);

  std::string header = "ply\nformat binary_little_endian 1.0\n";
  if (const auto* comments = dynamic_cast<const PlyComments*>(cloud.origin.get())) {
    for (const std::string& line : comments->lines) header += line + '\n';
  }
  header += fmt::format("element vertex {}\n", cloud.size());
  for (const Field& field : fields)
    header += fmt::format("property {} {}\n", ply_type_name(field.type), field.name);
  file.write(as_bytes(header + "end_header\n"));

  const int64_t vertex_size = fields.back().position + size_of(fields.back().type);
  write_rows(context.threads, file, cloud.size(), [&](Chunk chunk, Bytes& bytes) {
    bytes.resize((chunk.end - chunk.begin) * vertex_size);
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      std::byte* const vertex = &bytes[(row - chunk.begin) * vertex_size];
      for (int axis = 0; axis < 3; ++axis) fields[axis].set(vertex, cloud.points(row, axis));
      for (size_t i = 0; i < columns.size(); ++i) fields[3 + i].set(vertex, columns[i][row]);
    }
  });
}

void write(const ContextState& context, const Output& output, OutputFile& file) {
  const auto* ply = dynamic_cast<const PlyOrigin*>(output.cloud.origin.get());
  if (ply == nullptr) return write_new(context, output, file);
  if (!output.cloud.labels) return file.write(as_bytes(ply->text()));
  write_relabelled(context.threads, *ply, *output.cloud.labels, file);
}

}  // namespace

Format ply_format() { return {"PLY", ".ply", starts_like_ply, read_ply, nullptr, write}; }

}  // namespace kpconv::io
