#include "gpu/staging.hpp"

#include <algorithm>
#include <cstring>

#include "core/fail.hpp"

namespace kpconv::gpu {
namespace {

/// Copy engines are quickest on aligned addresses.
constexpr size_t piece_alignment = 256;

}  // namespace

// Both at once, so that uploads cannot take the last memory and leave none for the results.
void Staging::pin_first_chunks() {
  if (download_chunk_ == nullptr) download_chunk_ = pin_chunk();
  if (download_chunk_ != nullptr && (!upload_chunks_.empty() || add_upload_chunk())) return;
  fail(ErrorCode::out_of_memory,
       "the driver has no page-locked memory left for transfers; close other programs, or use the CPU");
}

bool Staging::add_upload_chunk() {
  std::byte* chunk = upload_chunks_.size() < max_upload_chunks ? pin_chunk() : nullptr;
  if (chunk != nullptr) upload_chunks_.push_back(chunk);
  return chunk != nullptr;
}

void Staging::move_to_free_chunk() {
  if (chunks_in_use_ == upload_chunks_.size() && !add_upload_chunk()) synchronize();
  ++chunks_in_use_;
  room_ = chunk_size_;
}

void Staging::write(const void* host, size_t bytes, void* buffer) {
  pin_first_chunks();
  for (size_t offset = 0; offset < bytes;) {
    if (room_ == 0) move_to_free_chunk();
    std::byte* chunk = upload_chunks_[chunks_in_use_ - 1];
    const Piece piece{chunk + (chunk_size_ - room_), offset, std::min(bytes - offset, room_)};
    room_ = (room_ - piece.bytes) / piece_alignment * piece_alignment;
    std::memcpy(piece.pinned, static_cast<const std::byte*>(host) + offset, piece.bytes);
    send(chunk, piece, buffer);
    offset += piece.bytes;
  }
}

// The device fills one half of the chunk while the host empties the other.
void Staging::read(const void* buffer, size_t bytes, void* host) {
  pin_first_chunks();
  const size_t half = chunk_size_ / 2;
  const auto piece_at = [&](size_t offset) {
    return Piece{download_chunk_ + offset % chunk_size_, offset, std::min(bytes - offset, half)};
  };
  fetch(buffer, piece_at(0));
  for (size_t offset = 0; offset < bytes; offset += half) {
    synchronize();
    if (offset + half < bytes) fetch(buffer, piece_at(offset + half));
    const Piece piece = piece_at(offset);
    std::memcpy(static_cast<std::byte*>(host) + offset, piece.pinned, piece.bytes);
  }
}

void Staging::synchronize() {
  wait_for_queue();
  chunks_in_use_ = 0;
  room_ = 0;
}

}  // namespace kpconv::gpu
