#include "io/formats.hpp"

#include <array>

#include "io/text.hpp"

namespace kpconv::io {
namespace {

auto formats() { return std::array{las_format(), laz_format(), ply_format(), kitti_format()}; }

std::optional<Format> format_of_extension(const std::filesystem::path& path) {
  for (const Format& format : formats()) {
    if (same_name(path.extension().string(), format.extension)) return format;
  }
  return std::nullopt;
}

std::string format_list() {
  std::vector<std::string> names;
  for (const Format& format : formats())
    names.push_back(fmt::format("{} ({})", format.name, format.extension));
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

Format input_format(const InputFile& file) {
  const Bytes start = file.read(0, std::min<uint64_t>(file.size(), 16));
  for (const Format& format : formats()) {
    if (format.recognizes != nullptr && format.recognizes(as_text(start))) return format;
  }
  const std::optional<Format> named = format_of_extension(file.path());
  if (!named) {
    fail(ErrorCode::unsupported, "{} is in none of the formats that can be read: {}", file.path().string(),
         format_list());
  }
  if (named->recognizes == nullptr) return *named;
  if (start.empty()) reject(file, "is empty");
  reject(file, "is not a {} file: it starts with {}", named->name, excerpt(as_text(start)));
}

Format output_format(const std::filesystem::path& path) {
  const std::optional<Format> named = format_of_extension(path);
  if (!named) {
    fail(ErrorCode::unsupported, "cannot write {}: its extension must be that of {}", path.string(),
         format_list());
  }
  return *named;
}

Array<std::byte> read_rows(const Threads& threads, const InputFile& file, uint64_t offset, int64_t rows,
                           int64_t width) {
  Array<std::byte> content(rows, width);
  threads.parallel_for(content.size(), 1 << 21, [&](Chunk chunk) {
    file.read(offset + chunk.begin, std::span(content.data() + chunk.begin, content.data() + chunk.end));
  });
  return content;
}

void write_rows(const Threads& threads, OutputFile& file, int64_t rows,
                const std::function<void(Chunk, Bytes&)>& encode) {
  std::vector<Bytes> buffers(size_t{4} * threads.count());
  const int64_t batch = std::ssize(buffers) * point_grain;
  for (int64_t first = 0; first < rows; first += batch) {
    threads.parallel_for(std::min(batch, rows - first), point_grain, [&](Chunk chunk) {
      // Growing a buffer in place would make threads fight over its neighbours' cache line.
      Bytes buffer = std::move(buffers[chunk.index]);
      encode({first + chunk.begin, first + chunk.end, chunk.index, chunk.worker}, buffer);
      buffers[chunk.index] = std::move(buffer);
    });
    for (Bytes& buffer : buffers) {
      file.write(buffer);
      buffer.clear();
    }
  }
}

void warn_of_dropped(const ContextState& context, const Output& output, std::vector<std::string> dropped) {
  if (output.cloud.origin) {
    for (std::string& extra : output.cloud.origin->extras()) dropped.push_back(std::move(extra));
  }
  if (dropped.empty()) return;
  context.warn(fmt::format("{} leaves out what its format cannot hold: {}", output.path.string(),
                           fmt::join(dropped, ", ")));
}

std::string claim_name(const std::string& name, std::vector<std::string>& taken) {
  std::string free = name;
  const auto clashes = [&](const std::string& other) { return same_name(other, free); };
  if (std::any_of(taken.begin(), taken.end(), clashes)) {
    // Starting from the count makes the first try succeed even among thousands of equal names.
    size_t number = taken.size();
    do {
      free = fmt::format("{}_{}", name, number++);
    } while (std::any_of(taken.begin(), taken.end(), clashes));
  }
  return taken.emplace_back(free);
}

}  // namespace kpconv::io
