#include <lzf.h>

#include <map>

#include "io/pcd/pcd.hpp"
#include "io/rows.hpp"
#include "io/strings.hpp"

namespace kpconv::io {
namespace {

class HeaderParser {
 public:
  HeaderParser(const InputFile& file, PcdOrigin& pcd) : file_(file), text_(read_start(file)) {
    pcd.newline = newline_of(text_);
    std::string_view rest = without_byte_order_mark(text_);
    while (!entries_.contains("data")) {
      if (rest.empty()) reject_endless_header(file, "DATA");
      const std::string_view line = trimmed(take_line(rest, pcd.newline));
      std::string_view words = line;
      const std::string keyword = lower_case(take_word(words));
      if (line.starts_with('#')) {
        pcd.comments.emplace_back(line);
      } else {
        entries_[keyword == "columns" ? "fields" : keyword] = trimmed(words);
      }
    }
    size_ = text_.size() - rest.size();
    const auto encoding = std::find(pcd_encodings.begin(), pcd_encodings.end(), lower_case(entries_["data"]));
    if (encoding == pcd_encodings.end())
      reject(file, "has the unknown encoding {}", excerpt(entries_["data"]));
    pcd.encoding = static_cast<PcdEncoding>(encoding - pcd_encodings.begin());
    if (entries_.contains("viewpoint")) pcd.viewpoint = entries_["viewpoint"];
    parse_properties(pcd);
    parse_shape(pcd);
  }

  uint64_t size() const { return size_; }
  int64_t count() const { return count_; }

 private:
  int64_t whole_number(std::string_view keyword, std::string_view word) const {
    const double value = parse_number(word).value_or(-1);
    if (!(value >= 0 && value < 0x1p53 && std::trunc(value) == value))
      reject(file_, "has a header whose {} is {}, which is no count", keyword, excerpt(word));
    return static_cast<int64_t>(value);
  }

  /// The next word of a line that has one for each field. Old versions leave such lines out.
  std::string_view next_of(const std::string& keyword, std::string_view otherwise) {
    const auto entry = entries_.find(lower_case(keyword));
    if (entry == entries_.end()) return otherwise;
    const std::string_view word = take_word(entry->second);
    if (word.empty() || entry->second.empty() != entries_["fields"].empty())
      reject(file_, "has a header whose {} does not have one entry for each of its FIELDS", keyword);
    return word;
  }

  void parse_properties(PcdOrigin& pcd) {
    int64_t values = 0;
    while (!entries_["fields"].empty()) {
      PcdProperty property{std::string(take_word(entries_["fields"]))};
      if (property.name.size() > longest_pcd_name)
        reject(file_, "has a field whose name has over {} bytes: {}", longest_pcd_name,
               excerpt(property.name));
      const int64_t size = whole_number("SIZE", next_of("SIZE", "4"));
      const std::string_view letter = next_of("TYPE", "F");
      property.count = whole_number("COUNT", next_of("COUNT", "1"));
      const auto declared = [&] {
        return size_of(property.type) == size &&
               same_name(letter, std::string(1, pcd_type_letter(property.type)));
      };
      for (int type = 0; !declared(); property.type = static_cast<Scalar>(type++)) {
        if (type > static_cast<int>(Scalar::float64))
          reject(file_, "gives {} the unknown type {} of size {}", excerpt(property.name), excerpt(letter),
                 size);
      }
      values += property.count;
      if (values > max_pcd_values) reject(file_, "has more than {} values for a point", max_pcd_values);
      if (property.count != 0) pcd.properties.push_back(std::move(property));
    }
  }

  void parse_shape(PcdOrigin& pcd) {
    const auto number = [&](const std::string& keyword) {
      const auto entry = entries_.find(lower_case(keyword));
      return entry == entries_.end() ? std::nullopt : std::optional(whole_number(keyword, entry->second));
    };
    const std::optional<int64_t> points = number("POINTS");
    // PCL writes the shape of a cloud that was filled without setting it.
    const std::optional<int64_t> width = number("WIDTH") == 0 && points > 0 ? std::nullopt : number("WIDTH");
    if (!width && !points) reject(file_, "has neither POINTS nor WIDTH in its header");
    pcd.height = width ? number("HEIGHT").value_or(1) : 1;
    const double area =
        static_cast<double>(width.value_or(points.value_or(0))) * static_cast<double>(pcd.height);
    if (area >= 0x1p53 || (points && static_cast<double>(*points) != area))
      reject(file_, "is damaged: its header says {} points, but a width of {} and a height of {}",
             points.value_or(0), width.value_or(0), pcd.height);
    count_ = static_cast<int64_t>(area);
    pcd.height = std::max<int64_t>(pcd.height, 1);
  }

  const InputFile& file_;
  std::string text_;
  std::map<std::string, std::string_view> entries_;
  uint64_t size_ = 0;
  int64_t count_ = 0;
};

/// Removes x, y and z from the fields.
std::array<Field, 3> take_axes(const InputFile& file, std::vector<Field>& fields) {
  std::array<Field, 3> axes;
  for (int axis = 0; axis < 3; ++axis) {
    const std::string name(1, "xyz"[axis]);
    const auto found = std::find_if(fields.begin(), fields.end(),
                                    [&](const Field& field) { return same_name(field.name, name); });
    if (found == fields.end()) reject(file, "has no field \"{}\"", name);
    axes[axis] = *found;
    fields.erase(found);
  }
  return axes;
}

/// Where each number of a line goes.
struct AsciiDecoder {
  AsciiDecoder(const InputFile& input, const PcdOrigin& pcd, const std::array<Field, 3>& axes)
      : file(input), newline(pcd.newline) {
    int64_t position = 0;
    for (const PcdProperty& property : pcd.properties) {
      for (int64_t i = 0; i < property.count; ++i, position += size_of(property.type)) {
        const auto axis =
            std::find_if(axes.begin(), axes.end(), [&](const Field& f) { return f.position == position; });
        cells.push_back(
            {{property.name, property.type, position}, axis - axes.begin(), property.is_padding()});
      }
    }
  }

  void operator()(const Block& block, const Rows& rows) const {
    const Piece piece = read_piece(file, block, rows.text);
    std::string_view rest = piece.text;
    for (int64_t row = 0; row < block.points; ++row) {
      const std::string_view line = take_filled_line(rest, newline);
      if (line.empty()) reject(file, "changed while it was read");
      std::string_view words = line;
      for (const auto& [field, axis, padding] : cells) {
        const std::string_view word = take_word(words);
        if (word.empty())
          reject(file, "has too few values in line {}: {}", piece.line_of(line), excerpt(line));
        const std::optional<double> value = padding ? 0 : parse_number(word);
        if (!value || !field.holds(*value)) {
          reject(file, "has {} in line {}, which is no number of type {}{} as {} needs{}", excerpt(word),
                 piece.line_of(word), pcd_type_letter(field.type), size_of(field.type), excerpt(field.name),
                 word.find(',') != std::string_view::npos
                     ? "; PCD has decimal points, and spaces between values"
                     : "");
        }
        field.set(rows.records.row(row), *value);
        // Text keeps all of its digits, even where the header says float.
        if (axis < 3) rows.points(row, axis) = *value;
      }
      if (!take_word(words).empty())
        reject(file, "has too many values in line {}: {}", piece.line_of(line), excerpt(line));
    }
  }

  struct Cell {
    Field field;
    int64_t axis;  ///< 3 for any other value.
    bool padding;
  };

  const InputFile& file;
  std::string_view newline;
  std::vector<Cell> cells;
};

/// What LZF would unpack to, which liblzf tells only to a caller who has found the memory for it.
uint64_t unpacked_size(ByteSpan lzf) {
  uint64_t size = 0;
  for (size_t at = 0; at < lzf.size();) {
    const auto control = static_cast<unsigned>(lzf[at++]);
    const unsigned repeated = control >> 5;
    if (repeated == 7 && at < lzf.size()) size += static_cast<unsigned>(lzf[at++]);
    // Either that many bytes and one more follow as they are, or the low byte of a distance does.
    size += repeated == 0 ? control + 1 : repeated + 2;
    at += repeated == 0 ? control + 1 : 1;
  }
  return size;
}

/// LZF has no parts that decode alone, so the data stays in memory.
std::shared_ptr<const Bytes> decompress(const InputFile& file, uint64_t start, int64_t count,
                                        PcdOrigin& pcd) {
  if (count == 0) return nullptr;
  const auto [stored, size] = load<std::array<uint32_t, 2>>(file.read(start, 2 * sizeof(uint32_t)).data());
  const auto suits = [&, bytes = size] { return bytes % count == 0 && bytes / count == pcd.row_size(); };
  // PCL leaves the padding out of the data, even where a header lists it.
  if (!suits()) std::erase_if(pcd.properties, std::mem_fn(&PcdProperty::is_padding));
  if (!suits()) {
    reject(file, "is damaged: its header says {} points of {} bytes, but its data holds {} bytes", count,
           pcd.row_size(), size);
  }
  const Bytes compressed = file.read(start + 2 * sizeof(uint32_t), stored);
  const auto columns = std::make_shared<Bytes>(size == unpacked_size(compressed) ? size : 0);
  if (columns->empty() || lzf_decompress(compressed.data(), stored, columns->data(), size) != size)
    reject(file, "is damaged: its {} compressed bytes do not give the {} points in its header", stored,
           count);
  return columns;
}

}  // namespace

bool starts_like_pcd(std::string_view start) {
  start = without_byte_order_mark(start);
  const std::string_view newline = newline_of(start);
  bool has_fields = false;
  while (!start.empty()) {
    std::string_view line = take_filled_line(start, newline);
    const std::string keyword = lower_case(take_word(line));
    if (keyword == "#" && take_word(line) == ".PCD") return true;
    if (has_fields && (keyword == "size" || keyword == "type" || keyword == "points" || keyword == "width"))
      return true;
    has_fields |= keyword == "fields" || keyword == "columns";
    if (!has_fields && !keyword.starts_with('#') && keyword != "version") break;
  }
  return false;
}

Contents open_pcd(const Input& input) {
  const InputFile& file = input.file;
  const auto pcd = std::make_shared<PcdOrigin>();
  const HeaderParser header(file, *pcd);
  const int64_t count = header.count();
  const bool compressed = pcd->encoding == PcdEncoding::binary_compressed;
  const auto columns = compressed ? decompress(file, header.size(), count, *pcd) : nullptr;
  const int64_t row_size = pcd->row_size();
  Contents contents{{.records = Array<std::byte>(0, row_size),
                     .fields = pcd->fields(),
                     .format = fmt::format("PCD, {}", pcd_encodings[static_cast<size_t>(pcd->encoding)]),
                     .origin = pcd}};
  const std::array<Field, 3> axes = take_axes(file, contents.header.fields);
  if (pcd->height > 1) contents.header.format += fmt::format(", {} x {}", count / pcd->height, pcd->height);

  if (pcd->encoding == PcdEncoding::ascii) {
    const AsciiDecoder decoder(file, *pcd, axes);
    Scanner scanner(file, header.size(), pcd->newline);
    const auto skip_row = [&](std::string_view& text) {
      return !take_filled_line(text, pcd->newline).empty();
    };
    contents.blocks = scanner.take_rows(count, skip_row);
    require_room(file, points_in(contents.blocks), std::ssize(decoder.cells));
    for (const Block& surplus : scanner.take_rows(1, skip_row))
      warn_of_surplus(input, file.size() - surplus.start, count);
    contents.decode = decoder;
  } else {
    const auto room = static_cast<int64_t>(file.size() - header.size());
    contents.header.single_precision =
        std::all_of(axes.begin(), axes.end(), [](const Field& axis) { return axis.type == Scalar::float32; });
    contents.blocks = even_blocks(0, compressed ? count : std::min(count, room / row_size), row_size);
    contents.decode = [&file, pcd, axes, columns, count, start = header.size()](const Block& block,
                                                                                const Rows& rows) {
      if (columns) {
        transpose(*pcd, count, static_cast<int64_t>(block.start) / rows.records.cols, block.points,
                  [&](int64_t to, int64_t from, int64_t size) {
                    std::copy_n(&(*columns)[from], size, rows.records.data + to);
                  });
      } else {
        file.read(start + block.start, rows.record_bytes());
      }
      rows.text = as_text(rows.record_bytes());
      rows.decode_points(axes);
    };
    // PCL leaves up to a page of zeros after the points.
    constexpr int64_t page = 4096;
    if (!compressed && count <= room / row_size && room - count * row_size > page)
      warn_of_surplus(input, room - count * row_size, count);
  }
  if (const int64_t found = points_in(contents.blocks); found < count)
    reject(file, "is cut short: its header says {} points, but it holds {}", count, found);
  return contents;
}

}  // namespace kpconv::io
