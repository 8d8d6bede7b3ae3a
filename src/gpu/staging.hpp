#pragma once

#include <cstddef>
#include <vector>

namespace kpconv::gpu {

/// Transfers through page-locked chunks, which a device reads and writes while the host goes on. Uploads fill
/// chunk after chunk, and all are free again once the host has waited for the queue. Reuse so depends on the
/// order of calls and not on timing, and repeated work pins nothing new.
class Staging {
 public:
  static constexpr size_t chunk_bytes = size_t{4} << 20;
  static constexpr size_t max_upload_chunks = 64;

  explicit Staging(size_t chunk_size = chunk_bytes) : chunk_size_(chunk_size) {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  virtual ~Staging() = default;

  /// Waits for queued work only when every chunk holds an upload and there can be no more.
  void write(const void* host, size_t bytes, void* buffer);
  void read(const void* buffer, size_t bytes, void* host);
  void synchronize();

 protected:
  /// Part of a transfer: `bytes` at `pinned` on the host, and at `offset` in the device's buffer.
  struct Piece {
    std::byte* pinned;
    size_t offset;
    size_t bytes;
  };

  size_t chunk_size() const { return chunk_size_; }

  /// A chunk that lasts as long as this object, or null if there is no memory for one.
  virtual std::byte* pin_chunk() = 0;
  /// These two start a copy that takes effect in the queue's order. `chunk` is the one that holds the piece.
  virtual void send(const std::byte* chunk, Piece piece, void* buffer) = 0;
  virtual void fetch(const void* buffer, Piece piece) = 0;
  virtual void wait_for_queue() = 0;

 private:
  void pin_first_chunks();
  bool add_upload_chunk();
  void move_to_free_chunk();

  size_t chunk_size_;
  std::byte* download_chunk_ = nullptr;
  std::vector<std::byte*> upload_chunks_;
  size_t chunks_in_use_ = 0;
  size_t room_ = 0;  ///< At the end of the last chunk in use.
};

}  // namespace kpconv::gpu
