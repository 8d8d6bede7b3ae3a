#pragma once

/// LASzip at work on one chunk. Each call has a coder of its own, so threads share nothing.

#include "io/las/las.hpp"

namespace kpconv::io {

/// Throws `unsupported` in a build without LASzip. `action` is "read" or "write".
void require_laszip(std::string_view action, const std::filesystem::path& path);

/// `file` is a LAZ file of the points in `records`. Returns how many of its bytes they took, or nothing if it
/// is damaged. `basic_fields` is that of `Decoding`.
std::optional<uint64_t> decompress_records(const LasHeader& header, ByteSpan file,
                                           std::span<std::byte> records, bool basic_fields);

/// One chunk.
Bytes compress_records(const LasHeader& header, ByteSpan records);

}  // namespace kpconv::io
