#include "label/buffers/scratch_store.hpp"

#include <algorithm>

namespace kpconv::survey {

void ScratchStore::Item::read(std::span<std::byte> to) const {
  if (const std::optional<ScratchFile>& file = place_->scratch.file_;
      place_->bytes.size() < place_->size && file)
    return file->read(place_->offset, to);
  std::ranges::copy(place_->bytes, to.begin());
}

ScratchStore::Item ScratchStore::put(std::span<const std::byte> bytes) {
  Item item;
  item.place_ = std::make_unique<Item::Place>(*this);
  const std::lock_guard lock(mutex_);
  if (bytes.size() <= free_memory_) {
    item.place_->bytes.assign(bytes.begin(), bytes.end());
    free_memory_ -= bytes.size();
  } else {
    if (!file_) file_.emplace(folder_);
    const auto gap = gaps_by_size_.lower_bound({bytes.size(), 0});
    const auto [room, offset] = gap != gaps_by_size_.end() ? *gap : std::pair(uint64_t{0}, file_->size());
    file_->write(offset, bytes);
    if (room > 0) remove_gap(offset, room);
    if (room > bytes.size()) add_gap(offset + bytes.size(), room - bytes.size());
    item.place_->offset = offset;
  }
  item.place_->size = bytes.size();
  return item;
}

void ScratchStore::release(const Item::Place& place) {
  const std::lock_guard lock(mutex_);
  free_memory_ += place.bytes.size();
  if (place.bytes.size() == place.size) return;
  uint64_t begin = place.offset;
  uint64_t end = begin + place.size;
  if (const auto after = gap_sizes_.find(end); after != gap_sizes_.end()) {
    end += after->second;
    remove_gap(after->first, after->second);
  }
  if (const auto next = gap_sizes_.lower_bound(begin); next != gap_sizes_.begin()) {
    if (const auto [offset, size] = *std::prev(next); offset + size == begin) {
      begin = offset;
      remove_gap(offset, size);
    }
  }
  try {
    add_gap(begin, end - begin);
  } catch (const std::bad_alloc&) {
    // Destructors call this, and all that is lost is room in the file.
    gap_sizes_.clear();
    gaps_by_size_.clear();
  }
}

void ScratchStore::add_gap(uint64_t offset, uint64_t size) {
  gap_sizes_.emplace(offset, size);
  gaps_by_size_.emplace(size, offset);
}

void ScratchStore::remove_gap(uint64_t offset, uint64_t size) {
  gap_sizes_.erase(offset);
  gaps_by_size_.erase({size, offset});
}

}  // namespace kpconv::survey
