/// KITTI's `.bin`: x, y, z and reflectance as little-endian floats, with no header. SemanticKITTI's `.label`
/// goes with it: a class and an instance for each point, in 16 bits each.

#include <fmt/ranges.h>

#include <array>

#include "io/formats.hpp"
#include "io/strings.hpp"

namespace kpconv::io {
namespace {

namespace fs = std::filesystem;

constexpr int64_t point_size = 16, label_size = 4;

std::vector<Field> label_fields(int64_t position) {
  return {{std::string(class_name), Scalar::uint16, position}, {"instance", Scalar::uint16, position + 2}};
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// The file of the same name in another folder of a sequence, such as "velodyne" or "labels".
fs::path in_sequence(const fs::path& path, const char* folder) {
  return fs::absolute(path).lexically_normal().parent_path().parent_path() / folder / path.filename();
}

/// Where a scan's labels are, or belong.
fs::path labels_of(fs::path scan) {
  const fs::path beside = scan.replace_extension(".label");
  const fs::path apart = in_sequence(beside, "labels");
  const bool is_sequence = fs::absolute(scan).lexically_normal() == in_sequence(scan, "velodyne");
  return is_sequence && !is_present(beside) && is_present(apart.parent_path()) ? apart : beside;
}

/// The scan that labels go with.
fs::path scan_of(fs::path labels) {
  const fs::path beside = labels.replace_extension(".bin");
  return is_present(beside) ? beside : in_sequence(beside, "velodyne");
}

/// How much each value differs from the one `lag` floats on.
double roughness(std::span<const float> values, size_t lag) {
  double sum = 0;
  for (size_t at = lag; at < values.size(); ++at) {
    const double step = std::abs(double{values[at]} - values[at - lag]);
    sum += std::isfinite(step) ? std::log1p(step) : 0;
  }
  return sum / static_cast<double>(values.size() - lag);
}

/// Other formats share the extension, and their sizes can be multiples of 16 too.
void check_scan(const InputFile& file) {
  constexpr const char* advice = "name them with --columns, such as --columns x,y,z,intensity,ring";
  if (lower_case(file.path().filename().string()).ends_with(".pcd.bin")) {
    reject(file, "is named like a nuScenes sweep, with 5 floats a point where KITTI has 4; {}", advice);
  }
  if (file.size() >= 4 && as_text(file.read(0, 4)) == "CCB2") {
    reject(file, "is a CloudCompare project, not a KITTI scan; export it as PLY or LAS");
  }
  if (file.size() % point_size != 0) {
    reject(file,
           "is cut short or is not a KITTI scan: its {} bytes are not a multiple of {}. If it has other "
           "floats, {}",
           file.size(), point_size, advice);
  }
  // A column's values are more like each other than like the other columns'.
  std::vector<float> values(std::min<uint64_t>(file.size() / sizeof(float), 16384));
  if (values.size() < 200) return;
  file.read(0, std::as_writable_bytes(std::span(values)));
  const double as_kitti = roughness(values, 4);
  for (const size_t floats : {3, 5, 6, 7}) {
    if (file.size() / sizeof(float) % floats == 0 && roughness(values, floats) < 0.85 * as_kitti)
      reject(file, "seems to have {} floats a point, where KITTI has 4; {}", floats, advice);
  }
}

/// `labels` may be null. `partner` is whichever of the two files the caller does not keep open.
Contents open_pair(const InputFile& scan, const InputFile* labels, const std::shared_ptr<InputFile>& partner,
                   std::vector<std::string> columns) {
  if (columns.empty()) {
    check_scan(scan);
    columns = {"x", "y", "z", "intensity"};
  }
  const int64_t size = 4 * std::ssize(columns);
  if (scan.size() % size != 0)
    reject(scan, "has {} bytes, which are no whole points of {} floats", scan.size(), columns.size());
  const auto count = static_cast<int64_t>(scan.size() / size);
  Contents contents{{.single_precision = true,
                     .records = Array<std::byte>(0, size + (labels != nullptr ? label_size : 0)),
                     .format = labels != nullptr ? "KITTI .bin with SemanticKITTI .label" : "KITTI .bin"},
                    even_blocks(0, count, size)};
  std::array<Field, 3> axes;
  for (int64_t column = 0; column < std::ssize(columns); ++column) {
    const Field field{lower_case(columns[column]), Scalar::float32, 4 * column};
    if (field.name == "x" || field.name == "y" || field.name == "z") {
      axes[field.name[0] - 'x'] = field;
    } else if (field.name != "_") {
      contents.header.fields.push_back(field);
    }
  }
  require(std::ranges::none_of(axes, [](const Field& axis) { return axis.name.empty(); }),
          "the columns must include x, y and z, and they are {}", fmt::join(columns, ","));
  if (labels != nullptr) {
    if (labels->size() != static_cast<uint64_t>(count * label_size)) {
      reject(*labels, "has {} bytes, but the labels of the {} points in {} take {}", labels->size(), count,
             scan.path().string(), count * label_size);
    }
    for (const Field& field : label_fields(size)) contents.header.fields.push_back(field);
  }
  contents.decode = [&scan, labels, partner, size, axes](const Block& block, const Rows& rows) {
    const auto read_part = [&](const InputFile& file, int64_t bytes, int64_t position) {
      const Bytes stored = file.read(block.start / size * bytes, block.points * bytes);
      for (int64_t row = 0; row < block.points; ++row)
        std::copy_n(&stored[row * bytes], bytes, &rows.records(row, position));
    };
    read_part(scan, size, 0);
    if (labels != nullptr) read_part(*labels, label_size, size);
    rows.decode_points(axes);
  };
  return contents;
}

Contents open_scan(const Input& input) {
  const fs::path path = labels_of(input.file.path());
  const auto labels = is_present(path) ? std::make_shared<InputFile>(path) : nullptr;
  return open_pair(input.file, labels.get(), labels, input.options.columns);
}

Contents open_labels(const Input& input) {
  const fs::path path = scan_of(input.file.path());
  if (!is_present(path))
    reject(input.file, "holds only labels, and its scan is neither {} nor {}",
           fs::path(input.file.path()).replace_extension(".bin").string(), path.string());
  const auto scan = std::make_shared<InputFile>(path);
  return open_pair(*scan, &input.file, scan, input.options.columns);
}

void check_code(const fs::path& path, const std::string& name, double code) {
  // A point without a label becomes class 0, "unlabeled".
  if (Field{.type = Scalar::uint16}.holds(code) || code == -1) return;
  refuse(path, "SemanticKITTI labels hold 0 to 65535, and not the {} {}; write PLY instead", name, code);
}

void check(const CloudData& cloud, const fs::path& path, Codes codes) {
  if (codes) {
    for (const int32_t code : *codes) check_code(path, "class code", code);
  } else if (!cloud.find(class_name)) {
    return;
  }
  for (const Field& field : label_fields(0)) {
    const std::optional<Column> column = cloud.find(field.name);
    if (!column || (codes && field.name == class_name)) continue;
    for (int64_t row = 0; row < cloud.size(); ++row) check_code(path, field.name, (*column)[row]);
  }
}

/// Writes a scan, its labels, or both.
class KittiSink final : public Sink {
 public:
  KittiSink(const Output& output, const CloudData& first, OutputFile& file, bool with_scan)
      : Sink(output, file), with_scan_(with_scan), with_labels_(first.find(class_name).has_value()) {
    if (!with_scan && !with_labels_) refuse(output.path, "it holds only labels, and the cloud has none");
    std::vector<std::string> dropped;
    for (const Column& column : first.columns()) dropped.push_back(column.field.name);
    const auto keep = [&](const std::string& name) {
      if (const std::optional<Column> column = first.find(name)) std::erase(dropped, column->field.name);
    };
    // Labels alone go with a scan that exists already.
    keep("intensity");
    for (const Field& field : label_fields(0)) {
      if (with_labels_) keep(field.name);
    }
    warn_of_dropped(output, first, dropped);
    if (!with_scan) return;
    const fs::path labels = labels_of(output.path);
    if (with_labels_) {
      label_file_.emplace(labels);
    } else if (is_present(labels)) {
      output.warn("has no labels, but will be read with the older {}", labels.string());
    }
  }

  void write(const CloudData& batch) override {
    if (!with_scan_) return write_labels(batch, file_);
    moved_ = std::max(moved_, loss_in_floats(threads_, batch));
    const std::optional<Column> intensity = batch.find("intensity");
    write_rows(threads_, file_, batch.size(), [&](Chunk chunk, Bytes& bytes) {
      for (int64_t row = chunk.begin; row < chunk.end; ++row) {
        std::array<float, 4> record{};
        for (int axis = 0; axis < 3; ++axis) record[axis] = static_cast<float>(batch.points(row, axis));
        if (intensity) record[3] = static_cast<float>((*intensity)[row]);
        append_number(bytes, record);
      }
    });
    if (label_file_) write_labels(batch, *label_file_);
  }

  void finish() override {
    if (moved_ != 0)
      output_.warn("holds 32-bit floats, which move coordinates by up to {:.2g}; PLY and LAS keep them",
                   moved_);
    if (label_file_) label_file_->commit();
  }

 private:
  void write_labels(const CloudData& batch, OutputFile& file) const {
    write_rows(threads_, file, batch.size(), [&](Chunk chunk, Bytes& bytes) {
      bytes.resize((chunk.end - chunk.begin) * label_size);
      for (const Field& field : label_fields(0)) {
        const std::optional<Column> column = batch.find(field.name);
        for (int64_t row = chunk.begin; column && row < chunk.end; ++row)
          field.set(&bytes[(row - chunk.begin) * label_size], (*column)[row]);
      }
    });
  }

  bool with_scan_;
  bool with_labels_;
  std::optional<OutputFile> label_file_;  ///< Beside a scan.
  double moved_ = 0;
};

template <bool with_scan>
std::unique_ptr<Sink> create(const Output& output, const CloudData& first, OutputFile& file) {
  return std::make_unique<KittiSink>(output, first, file, with_scan);
}

}  // namespace

fs::path kitti_partner(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  if (extension == ".label") return scan_of(path);
  return extension == ".bin" ? labels_of(path) : fs::path();
}

Format kitti_format() { return {"KITTI", ".bin", nullptr, open_scan, check, create<true>}; }
Format kitti_label_format() {
  return {"SemanticKITTI", ".label", nullptr, open_labels, check, create<false>};
}

}  // namespace kpconv::io
