/// KITTI's `.bin`: x, y, z and reflectance as little-endian floats, with no header.

#include <array>
#include <cmath>

#include "io/formats.hpp"
#include "io/text.hpp"

namespace kpconv::io {
namespace {

using Record = std::array<float, 4>;

CloudData read(const ContextState& context, const InputFile& file) {
  // Other formats share the extension, and their sizes can be multiples of 16 too.
  if (lower_case(file.path().filename().string()).ends_with(".pcd.bin")) {
    reject(file, "is named like a nuScenes sweep, with 5 floats a point; a KITTI scan has 4");
  }
  if (file.size() >= 4 && as_text(file.read(0, 4)) == "CCB2") {
    reject(file, "is a CloudCompare project, not a KITTI scan; export it as PLY or LAS");
  }
  if (file.size() % sizeof(Record) != 0) {
    reject(file, "is cut short or is not a KITTI scan: its {} bytes are not a multiple of {}", file.size(),
           sizeof(Record));
  }
  CloudData cloud;
  cloud.format = "KITTI .bin";
  cloud.single_precision = true;
  cloud.records =
      read_rows(context.threads, file, 0, static_cast<int64_t>(file.size() / sizeof(Record)), sizeof(Record));
  cloud.fields = {{"intensity", Scalar::float32, 12}};
  const std::array<Field, 3> axes{
      {{"x", Scalar::float32, 0}, {"y", Scalar::float32, 4}, {"z", Scalar::float32, 8}}};
  cloud.decode_points(context.threads, axes);
  return cloud;
}

void check(const Output& output) {
  if (output.codes.empty()) return;
  fail(ErrorCode::unsupported,
       "cannot write {}: a KITTI .bin has no place for labels; write PLY or LAS instead",
       output.path.string());
}

void warn_of_rounding(const ContextState& context, const Output& output) {
  const CloudData& cloud = output.cloud;
  const double moved = largest(context.threads, cloud.points.size(), [&](int64_t i) {
    const double value = cloud.points.data()[i];
    return std::abs(static_cast<float>(value) - value);
  });
  // A twentieth of a millimetre, roughly: finer than any scanner.
  if (moved <= (cloud.units.degrees ? 5e-10 : 5e-5)) return;
  context.warn(
      fmt::format("{} holds 32-bit floats, which move coordinates by up to {:.2g}; PLY and LAS keep them",
                  output.path.string(), moved));
}

void write(const ContextState& context, const Output& output, OutputFile& file) {
  const CloudData& cloud = output.cloud;
  const std::optional<Column> intensity = cloud.find("intensity");
  std::vector<std::string> dropped;
  for (const Column& column : cloud.columns()) {
    if (!intensity || column.field.name != intensity->field.name) dropped.push_back(column.field.name);
  }
  warn_of_dropped(context, output, dropped);
  warn_of_rounding(context, output);
  write_rows(context.threads, file, cloud.size(), [&](Chunk chunk, Bytes& bytes) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      Record record{};
      for (int axis = 0; axis < 3; ++axis) record[axis] = static_cast<float>(cloud.points(row, axis));
      if (intensity) record[3] = static_cast<float>((*intensity)[row]);
      append(bytes, std::as_bytes(std::span(record)));
    }
  });
}

}  // namespace

Format kitti_format() { return {"KITTI", ".bin", nullptr, read, check, write}; }

}  // namespace kpconv::io
