#pragma once

#include <map>
#include <mutex>

#include "io/decoding.hpp"
#include "label/buffers/scratch_store.hpp"

namespace kpconv::survey {

/// What a file's writing needs of its chunks waits in the scratch store, so that they are decoded once.
class DecodedFile final : public io::DecodedChunks {
 public:
  explicit DecodedFile(ScratchStore& scratch) : scratch_(scratch) {}

  void put(uint64_t chunk, io::ByteSpan bytes) override {
    ScratchStore::Item item = scratch_.put(bytes);
    const std::lock_guard lock(mutex_);
    chunks_[chunk] = std::move(item);
  }

  bool take(uint64_t chunk, std::span<std::byte> to) override {
    std::unique_lock lock(mutex_);
    const auto entry = chunks_.extract(chunk);
    lock.unlock();
    if (entry.empty() || entry.mapped().size() != to.size()) return false;
    entry.mapped().read(to);
    return true;
  }

 private:
  ScratchStore& scratch_;
  std::mutex mutex_;
  std::map<uint64_t, ScratchStore::Item> chunks_;
};

}  // namespace kpconv::survey
