#pragma once

/// The table of formats, and what their readers and writers share.

#include <algorithm>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/fail.hpp"
#include "core/reading.hpp"
#include "core/system.hpp"
#include "io/bytes.hpp"
#include "io/cloud_data.hpp"
#include "io/decoding.hpp"

namespace kpconv::io {

/// What LAS has room for in a field's name or description.
constexpr size_t longest_field_text = 32;

/// For the records of a batch. Wide records that compress well would let a small file ask for gigabytes.
constexpr int64_t max_batch_bytes = 256 << 20;

/// Points that can be decoded without the others.
struct Block {
  int64_t points = 0;
  uint64_t start = 0;  ///< In the file.
  uint64_t bytes = 0;
};

/// Where a block's points go.
struct Rows {
  View<double> points;
  View<std::byte> records;
  std::string& text;  ///< For the block's `Run`, if the format's writer needs it.
  const Decoding& decoding;

  std::span<std::byte> record_bytes() const { return {records.data, records.row(records.rows)}; }
  /// Fills `points` from where the records hold x, y and z.
  void decode_points(std::span<const Field, 3> axes) const;
};

/// A file that was found to hold all its points, none of which is in memory yet.
struct Contents {
  CloudData header;  ///< With no points, but with records of the right width.
  std::vector<Block> blocks;
  /// Called on several threads at once, while the file is open.
  std::function<void(const Block&, const Rows&)> decode;
  std::optional<Bounds> stated_bounds;
  bool can_splice = false;  ///< Into LAZ: see `Decoding`.
};

struct Input {
  const ContextState& context;
  const InputFile& file;
  const ReadOptions& options;
};

using Visit = std::function<void(const CloudData& batch)>;

/// Points on their way to a file.
struct Output {
  const ContextState& context;
  std::filesystem::path path;
  int64_t count;
  /// Goes through all the points, for what must be decided before the first is written. These batches may
  /// lack the changes.
  std::function<void(const Visit&)> survey;

  /// The message goes on from the file's name.
  template <class... Args>
  void warn(fmt::format_string<Args...> message, Args&&... args) const {
    context.warn(printable(path.string() + ' ' + fmt::format(message, std::forward<Args>(args)...)));
  }
};

/// A file being written. It was made from its first batch, which it is also given here.
class Sink {
 public:
  Sink(const Output& output, OutputFile& file)
      : output_(output), threads_(output.context.threads), file_(file) {}
  virtual ~Sink() = default;
  virtual void write(const CloudData& batch) = 0;
  virtual void finish() {}

 protected:
  const Output& output_;
  const Threads& threads_;
  OutputFile& file_;
};

using Codes = std::optional<std::span<const int32_t>>;

struct Format {
  std::string_view name;
  std::string_view extensions;  ///< With spaces between them.
  /// Whether a file that starts with these bytes has this format. Null where only the extension tells.
  bool (*recognizes)(std::string_view start);
  Contents (*open)(const Input& input);
  /// Throws if the format cannot hold the cloud with these labels. Null if it holds any.
  void (*check)(const CloudData& cloud, const std::filesystem::path& path, Codes codes);
  /// Each batch passes `check` first.
  std::unique_ptr<Sink> (*create)(const Output& output, const CloudData& first, OutputFile& file);

  /// Without `codes`, checks the labels that the cloud has.
  void check_cloud(const CloudData& cloud, const std::filesystem::path& path,
                   std::span<const int32_t> codes = {}) const {
    if (check != nullptr) check(cloud, path, codes.empty() ? cloud.labels() : codes);
  }
};

Format las_format();
Format laz_format();
Format ply_format();
Format pcd_format();
Format table_format();
Format kitti_format();
Format kitti_label_format();

/// The other file of a KITTI pair, which is read with this one if it exists. Empty for other formats.
std::filesystem::path kitti_partner(const std::filesystem::path& path);

/// Nothing if no format has the path's extension.
std::optional<Format> format_of_extension(const std::filesystem::path& path);
/// By the file's first bytes, else by its extension.
Format input_format(const InputFile& file);
/// By the extension.
Format output_format(const std::filesystem::path& path);

/// Refuses a file's content. The message goes on from the file's name.
template <class... Args>
[[noreturn]] void reject(const InputFile& file, fmt::format_string<Args...> message, Args&&... args) {
  fail(ErrorCode::invalid_file, "{} {}", file.path().string(),
       fmt::format(message, std::forward<Args>(args)...));
}

/// Refuses what a format cannot hold.
template <class... Args>
[[noreturn]] void refuse(const std::filesystem::path& path, fmt::format_string<Args...> message,
                         Args&&... args) {
  fail(ErrorCode::unsupported, "cannot write {}: {}", path.string(),
       fmt::format(message, std::forward<Args>(args)...));
}

/// Divides `count` records of one size that lie from `start` on.
std::vector<Block> even_blocks(uint64_t start, int64_t count, int64_t record_size);

using Encode = std::function<void(Chunk, Bytes&)>;
using Emit = std::function<void(ByteSpan)>;

/// Emits what `encode` appends to an empty buffer for each `grain` items, in order, encoding on all threads.
void encode_in_order(const Threads& threads, int64_t items, int64_t grain, const Encode& encode,
                     const Emit& emit);

inline void write_rows(const Threads& threads, OutputFile& file, int64_t rows, const Encode& encode) {
  encode_in_order(threads, rows, point_grain, encode, [&](ByteSpan bytes) { file.write(bytes); });
}

/// The range of `measure(row)`.
template <class Measure>
Range range_of(const Threads& threads, int64_t rows, const Measure& measure) {
  std::vector<Range> of_worker(threads.count());
  threads.parallel_for(rows, point_grain, [&](Chunk chunk) {
    Range range;
    for (int64_t row = chunk.begin; row < chunk.end; ++row) range.include(measure(row));
    of_worker[chunk.worker].include(range);
  });
  Range whole;
  for (const Range& range : of_worker) whole.include(range);
  return whole;
}

/// How far 32-bit floats would move a coordinate, or 0 if that is less than any scanner resolves.
double loss_in_floats(const Threads& threads, const CloudData& cloud);

/// Warns that a conversion leaves out `dropped` and the extras of the cloud's origin, if there are any.
void warn_of_dropped(const Output& output, const CloudData& cloud, std::vector<std::string> dropped = {});

}  // namespace kpconv::io
