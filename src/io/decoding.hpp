#pragma once

/// What a job that reads a file once to label it and once to write it can spare of LAZ's decoding.

#include <filesystem>

#include <kpconv/cloud.hpp>

#include "io/bytes.hpp"

namespace kpconv::io {

/// Holds what the first reading decoded, by a chunk's place in its file. Threads share it.
class DecodedChunks {
 public:
  virtual ~DecodedChunks() = default;
  virtual void put(uint64_t chunk, ByteSpan bytes) = 0;
  /// False if it was not put, or was taken.
  virtual bool take(uint64_t chunk, std::span<std::byte> to) = 0;
};

struct Decoding {
  /// The caller reads only coordinates, returns, classes, flags, intensities and point sources, and writes
  /// nothing unless it `splices`. Other fields may be wrong.
  bool basic_fields = false;
  /// The batches go to a file for which `can_splice` holds, with only their classes changed. A chunk that
  /// comes from `decoded` then has only its returns, classes and flags.
  bool splices = false;
  DecodedChunks* decoded = nullptr;
};

/// Whether the output can have the input's compressed layers, but for that of the classes.
bool can_splice(const CloudReader& reader, const std::filesystem::path& output);

/// For the batches to come.
void set_decoding(CloudReader& reader, const Decoding& decoding);

}  // namespace kpconv::io
