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
#include "core/system.hpp"
#include "io/bytes.hpp"
#include "io/cloud_data.hpp"

namespace kpconv::io {

/// A cloud on its way to a file.
struct Output {
  const CloudData& cloud;
  const std::filesystem::path& path;
  std::span<const int32_t> codes;  ///< The labels that it has, or will have when it is written.
};

struct Format {
  std::string_view name;
  std::string_view extension;
  /// Whether a file that starts with these bytes has this format. Null where only the extension tells.
  bool (*recognizes)(std::string_view start);
  CloudData (*read)(const ContextState& context, const InputFile& file);
  /// Throws if the format cannot hold the cloud. Null if it holds any.
  void (*check)(const Output& output);
  /// Called after `check`.
  void (*write)(const ContextState& context, const Output& output, OutputFile& file);
};

Format las_format();
Format laz_format();
Format ply_format();
Format kitti_format();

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

/// Reads `rows` rows of `width` bytes on all threads.
Array<std::byte> read_rows(const Threads& threads, const InputFile& file, uint64_t offset, int64_t rows,
                           int64_t width);

/// Writes what `encode` appends to an empty buffer for each range of rows, in order, encoding on all threads.
void write_rows(const Threads& threads, OutputFile& file, int64_t rows,
                const std::function<void(Chunk, Bytes&)>& encode);

/// The largest `measure(row)`, or 0 if that is larger. NaN counts for nothing.
template <class Measure>
double largest(const Threads& threads, int64_t rows, const Measure& measure) {
  std::vector<double> of_worker(threads.count());
  threads.parallel_for(rows, point_grain, [&](Chunk chunk) {
    double most = of_worker[chunk.worker];
    for (int64_t row = chunk.begin; row < chunk.end; ++row) most = std::max<double>(most, measure(row));
    of_worker[chunk.worker] = most;
  });
  return *std::max_element(of_worker.begin(), of_worker.end());
}

/// Warns that a conversion leaves out `dropped` and the extras of the cloud's origin, if there are any.
void warn_of_dropped(const ContextState& context, const Output& output,
                     std::vector<std::string> dropped = {});

/// Gives `name` a number at its end if `taken` has it in any letter case, and adds it there.
std::string claim_name(const std::string& name, std::vector<std::string>& taken);

}  // namespace kpconv::io
