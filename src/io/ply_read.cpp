#include <array>

#include "io/ply.hpp"
#include "io/text.hpp"

namespace kpconv::io {
namespace {

class Reader {
 public:
  Reader(const InputFile& file, PlyOrigin& ply)
      : file_(file), ply_(ply), header_(ply.header), is_text_(header_.encoding == PlyEncoding::text) {}

  /// Checks that every element is there, and notes where the vertices are. Returns what follows the last.
  std::string_view locate_elements() {
    std::string_view rest = ply_.text().substr(header_.size);
    for (const PlyElement& element : header_.elements) {
      if (element.properties.empty()) continue;
      const bool is_vertex = &element == &header_.vertices();
      const auto note_position = [&] {
        if (is_vertex) ply_.run_starts.push_back(rest.data() - ply_.text().data());
      };
      for (int64_t first = 0; first < element.count; first += point_grain) {
        note_position();
        const int64_t wanted = std::min(point_grain, element.count - first);
        const int64_t found = skip_rows(element, wanted, rest);
        if (found == wanted) continue;
        reject(file_, "is cut short: its header says {} {}, but it holds {}", element.count,
               is_vertex ? "points" : "of " + excerpt(element.name), first + found);
      }
      note_position();
    }
    return rest;
  }

  CloudData read_vertices(const Threads& threads) {
    CloudData cloud;
    const PlyElement& vertices = header_.vertices();
    for (int axis = 0; axis < 3; ++axis) axes_[axis] = *vertices.find(std::string(1, "xyz"[axis]));
    cloud.single_precision = !is_text_ && std::all_of(axes_.begin(), axes_.end(), [&](size_t index) {
      return vertices.properties[index].type == Scalar::float32;
    });
    int64_t record_size = 0;
    for (size_t i = 0; i < vertices.properties.size(); ++i) {
      const PlyProperty& property = vertices.properties[i];
      if (property.count_type || std::find(axes_.begin(), axes_.end(), i) != axes_.end()) continue;
      cloud.fields.push_back({property.name, property.type, record_size});
      property_of_field_.push_back(i);
      record_size += size_of(property.type);
    }
    // Short lines under a long header must not be given the memory that the header asks for.
    if (ply_.content.size() / std::ssize(vertices.properties) < vertices.count) {
      reject(file_, "is too short for {} points with {} properties", vertices.count,
             vertices.properties.size());
    }
    cloud.points = Array<double>(vertices.count, 3);
    cloud.records = Array<std::byte>(vertices.count, record_size);
    threads.parallel_for(vertices.count, point_grain, [&](Chunk chunk) {
      std::string_view rest = ply_.run(chunk.index);
      std::vector<std::string_view> cells;
      for (int64_t row = chunk.begin; row < chunk.end; ++row) {
        take_row(vertices, rest, cells);
        store_vertex(cells, row, cloud);
      }
    });
    return cloud;
  }

 private:
  /// The next line that is not blank, or nothing.
  std::string_view take_filled_line(std::string_view& rest) const {
    while (!rest.empty()) {
      const std::string_view line = header_.take_line(rest);
      if (std::string_view words = line; !take_word(words).empty()) return line;
    }
    return {};
  }

  int64_t line_number(std::string_view part) const {
    return 1 + std::count(ply_.text().data(), part.data(), header_.newline.back());
  }

  /// False at the end of the file.
  bool take_row(const PlyElement& element, std::string_view& rest,
                std::vector<std::string_view>& cells) const {
    if (!is_text_) return header_.take_row(element, rest, cells);
    const std::string_view line = take_filled_line(rest);
    if (line.empty()) return false;
    std::string_view words = line;
    const bool complete = header_.take_row(element, words, cells);
    if (complete && take_word(words).empty()) return true;
    reject(file_, "has too {} values for one {} in line {}: {}", complete ? "many" : "few",
           excerpt(element.name), line_number(line), excerpt(line));
  }

  /// Returns how many of the rows were there.
  int64_t skip_rows(const PlyElement& element, int64_t rows, std::string_view& rest) const {
    bool fixed_size = !is_text_;
    int64_t row_size = 0;
    for (const PlyProperty& property : element.properties) {
      fixed_size &= !property.count_type;
      row_size += size_of(property.type);
    }
    if (fixed_size) {
      const int64_t found = std::min(rows, std::ssize(rest) / row_size);
      rest.remove_prefix(found * row_size);
      return found;
    }
    // The vertices' lines are split later, on all threads.
    const bool lines_only = is_text_ && &element == &header_.vertices();
    std::vector<std::string_view> cells;
    for (int64_t row = 0; row < rows; ++row) {
      if (lines_only ? take_filled_line(rest).empty() : !take_row(element, rest, cells)) return row;
    }
    return rows;
  }

  [[noreturn]] void reject_value(std::string_view cell, const PlyProperty& property) const {
    const std::string_view word = take_word(cell);
    reject(file_, "has {} in line {}, which is no {} as {} needs{}", excerpt(word), line_number(word),
           ply_type_name(property.type), excerpt(property.name),
           word.find(',') != std::string_view::npos ? "; PLY has decimal points, and spaces between values"
                                                    : "");
  }

  void store_vertex(const std::vector<std::string_view>& cells, int64_t row, CloudData& cloud) const {
    const std::vector<PlyProperty>& properties = header_.vertices().properties;
    for (int axis = 0; axis < 3; ++axis) {
      // Text keeps all of its digits, even where the header says float.
      const size_t index = axes_[axis];
      const std::optional<double> value = header_.value_of(cells[index], properties[index].type);
      if (!value) reject_value(cells[index], properties[index]);
      cloud.points(row, axis) = *value;
    }
    std::byte* const record = cloud.records.view().row(row);
    for (size_t i = 0; i < cloud.fields.size(); ++i) {
      const Field& field = cloud.fields[i];
      const std::string_view cell = cells[property_of_field_[i]];
      if (is_text_) {
        const std::optional<double> value = header_.value_of(cell, field.type);
        if (!value || !field.holds(*value)) reject_value(cell, properties[property_of_field_[i]]);
        field.set(record, *value);
        continue;
      }
      std::byte* const to = record + field.position;
      std::memcpy(to, cell.data(), cell.size());
      if (header_.encoding == PlyEncoding::big_endian) std::reverse(to, to + cell.size());
    }
  }

  const InputFile& file_;
  PlyOrigin& ply_;
  const PlyHeader& header_;
  bool is_text_;
  std::array<size_t, 3> axes_{};
  std::vector<size_t> property_of_field_;
};

}  // namespace

std::vector<std::string> PlyOrigin::extras() const {
  std::vector<std::string> names;
  for (const PlyProperty& property : header.vertices().properties) {
    if (property.count_type) names.push_back("the list " + excerpt(property.name));
  }
  for (const PlyElement& element : header.elements) {
    if (&element != &header.vertices() && element.count != 0)
      names.push_back("the element " + excerpt(element.name));
  }
  return names;
}

std::unique_ptr<Origin> PlyOrigin::for_new_points(const ContextState& context, CloudData&) const {
  if (const std::vector<std::string> lost = extras(); !lost.empty()) {
    context.warn(fmt::format("subsampling leaves out {}", fmt::join(lost, ", ")));
  }
  auto comments = std::make_unique<PlyComments>();
  comments->lines.assign(header.comments.begin(), header.comments.end());
  return comments;
}

CloudData read_ply(const ContextState& context, const InputFile& file) {
  auto ply = std::make_unique<PlyOrigin>();
  ply->content = read_rows(context.threads, file, 0, static_cast<int64_t>(file.size()), 1);
  ply->header = parse_ply_header(file, ply->text());
  Reader reader(file, *ply);
  const std::string_view surplus = reader.locate_elements();
  CloudData cloud = reader.read_vertices(context.threads);
  if (std::string_view words = surplus; !take_word(words).empty()) {
    context.warn(fmt::format(
        "{} has {} bytes more than its header describes; only the {} points that it counts are read",
        file.path().string(), surplus.size(), cloud.size()));
  }
  constexpr std::array encodings{"ASCII", "binary little-endian", "binary big-endian"};
  cloud.format = fmt::format("PLY, {}", encodings[static_cast<size_t>(ply->header.encoding)]);
  cloud.origin = std::move(ply);
  return cloud;
}

}  // namespace kpconv::io
