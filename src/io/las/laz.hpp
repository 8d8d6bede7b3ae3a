#pragma once

/// Where a LAZ file's chunks lie, and the record that says how they are compressed.

#include "io/las/las.hpp"

namespace kpconv::io {

/// Throws `unsupported` if this build cannot compress or decompress such records. `action` is "read" or
/// "write".
void require_laz(std::string_view action, const std::filesystem::path& path, const LasHeader& header);

struct StoredPoints {
  std::vector<Block> blocks;
  uint64_t end = 0;  ///< In the file.
  std::function<void(const Block&, const Rows&)> read;
  bool can_splice = false;
};

/// `description` is the payload of the file's compression VLR. The points end by byte `limit`.
StoredPoints locate_chunks(const InputFile& file, const LasHeader& header, ByteSpan description,
                           uint64_t limit);

/// The points in each chunk that is written, but the last.
constexpr uint32_t written_chunk_points = 50000;

/// A stored chunk of layers with the classes of `records`, of which it reads only those, the returns and the
/// flags. The other layers do not depend on the classes, and stay as they are.
Bytes splice_classes(const LasHeader& header, ByteSpan stored, ByteSpan records);

/// The compression VLR for what `compress_records` makes. It keeps what it can of the source's, if there is
/// one.
Vlr describe_compression(const LasHeader& header, const Vlr* source);

}  // namespace kpconv::io
