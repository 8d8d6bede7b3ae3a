#pragma once

/// LASzip's compression of LAS records.

#include "io/las.hpp"

namespace kpconv::io {

/// Throws `unsupported` if this build cannot compress or decompress such records. `action` is "read" or
/// "write".
void require_laz(std::string_view action, const std::filesystem::path& path, int point_format,
                 int64_t extra_bytes);

struct Decompressed {
  Array<std::byte> records;
  uint64_t end = 0;  ///< Where the compressed data ends in the file.
};

/// `description` is the payload of the file's compression VLR.
Decompressed decompress_points(const Threads& threads, const InputFile& file, const LasHeader& header,
                               ByteSpan description);

/// The compression VLR for what `compress_points` makes. It keeps what it can of the source's, if there is
/// one.
Vlr describe_compression(const LasHeader& header, const Vlr* source);

/// Returns the pieces of the point data, which goes where the header says. `records_of` appends a range of
/// records to an empty buffer. The bytes do not depend on the number of threads.
std::vector<Bytes> compress_points(const Threads& threads, const LasHeader& header, int64_t count,
                                   const std::function<void(Chunk, Bytes&)>& records_of);

}  // namespace kpconv::io
