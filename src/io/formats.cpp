#include "io/formats.hpp"

#include <fmt/ranges.h>

#include <array>

#include "io/strings.hpp"

namespace kpconv::io {
namespace {

auto formats() {
  return std::array{las_format(),   laz_format(),   ply_format(),        pcd_format(),
                    table_format(), kitti_format(), kitti_label_format()};
}

std::string format_list() {
  std::vector<std::string> names;
  for (const Format& format : formats())
    names.push_back(fmt::format("{} ({})", format.name, format.extensions));
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

std::optional<Format> format_of_extension(const std::filesystem::path& path) {
  for (const Format& format : formats()) {
    for (std::string_view rest = format.extensions; !rest.empty();) {
      if (same_name(path.extension().string(), take_word(rest))) return format;
    }
  }
  return std::nullopt;
}

Format input_format(const InputFile& file) {
  const Bytes start = file.read(0, std::min<uint64_t>(file.size(), 4096));
  for (const Format& format : formats()) {
    if (format.recognizes != nullptr && format.recognizes(as_text(start))) return format;
  }
  const bool is_e57 = as_text(start).starts_with("ASTM-E57");
  if (is_e57 || same_name(file.path().extension().string(), ".ptx")) {
    fail(ErrorCode::unsupported,
         "{} is {}, which PDAL reads; convert it with 'pdal translate IN OUT.laz' (see docs/pdal.md)",
         file.path().string(), is_e57 ? "E57" : "PTX");
  }
  const std::optional<Format> named = format_of_extension(file.path());
  if (!named) {
    fail(ErrorCode::unsupported, "{} is in none of the formats that can be read: {}", file.path().string(),
         format_list());
  }
  if (named->recognizes == nullptr) return *named;
  if (start.empty()) reject(file, "is empty");
  reject(file, "is not a {} file: it starts with {}", named->name, excerpt(as_text(start).substr(0, 16)));
}

Format output_format(const std::filesystem::path& path) {
  const std::optional<Format> named = format_of_extension(path);
  if (!named) refuse(path, "its extension must be that of {}", format_list());
  return *named;
}

void Rows::decode_points(std::span<const Field, 3> axes) const {
  for (int axis = 0; axis < 3 && points.rows > 0; ++axis)
    axes[axis].get(records, {points.data + axis, points.rows, 1, points.stride});
}

std::vector<Block> even_blocks(uint64_t start, int64_t count, int64_t record_size) {
  std::vector<Block> blocks;
  for (int64_t first = 0; first < count; first += point_grain) {
    const int64_t points = std::min(point_grain, count - first);
    blocks.push_back({points, start + first * record_size, static_cast<uint64_t>(points * record_size)});
  }
  return blocks;
}

void encode_in_order(const Threads& threads, int64_t items, int64_t grain, const Encode& encode,
                     const Emit& emit) {
  std::vector<Bytes> buffers(size_t{16} * threads.count());
  const int64_t round = std::ssize(buffers) * grain;
  for (int64_t first = 0; first < items; first += round) {
    const int64_t size = std::min(round, items - first);
    threads.parallel_for(size, grain, [&](Chunk chunk) {
      // Growing a buffer in place would make threads fight over its neighbours' cache line.
      Bytes buffer = std::move(buffers[chunk.index]);
      buffer.clear();
      encode({first + chunk.begin, first + chunk.end, first / grain + chunk.index, chunk.worker}, buffer);
      buffers[chunk.index] = std::move(buffer);
    });
    for (int64_t i = 0; i < divide_up(size, grain); ++i) emit(buffers[i]);
  }
}

double loss_in_floats(const Threads& threads, const CloudData& cloud) {
  const double moved = range_of(threads, cloud.points.size(), [&](int64_t i) {
                         const double value = cloud.points.data()[i];
                         return std::abs(static_cast<float>(value) - value);
                       }).high;
  // A twentieth of a millimetre, roughly.
  return moved > (cloud.units.degrees ? 5e-10 : 5e-5) ? moved : 0;
}

void warn_of_dropped(const Output& output, const CloudData& cloud, std::vector<std::string> dropped) {
  if (cloud.origin) {
    for (std::string& extra : cloud.origin->extras()) dropped.push_back(std::move(extra));
  }
  if (!dropped.empty()) output.warn("leaves out what its format cannot hold: {}", listed(dropped));
}

}  // namespace kpconv::io
