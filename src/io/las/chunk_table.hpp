#pragma once

/// The table of a LAZ file's chunks. LASzip's API keeps it to itself, and threads need it to work apart.

#include <optional>

#include "io/bytes.hpp"

namespace kpconv::io {

struct ChunkSize {
  uint32_t points = 0;  ///< Stored only if the chunks vary in it.
  uint32_t bytes = 0;
};

/// Takes `count` entries from the front of `coded`. Nothing if it is damaged or ends before they do.
std::optional<std::vector<ChunkSize>> decode_chunk_table(ByteSpan& coded, uint32_t count, bool with_points);

/// The whole table, with its version and count, for chunks of equally many points.
Bytes encode_chunk_table(std::span<const uint32_t> chunk_bytes);

}  // namespace kpconv::io
