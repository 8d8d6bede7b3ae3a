#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "core/numbers.hpp"
#include "core/system.hpp"

namespace kpconv::survey {

/// Where bytes wait: a few in memory, and the rest in a nameless file whose room is used again. Threads may
/// share it.
class ScratchStore {
 public:
  /// Gives its room back when it ends, which must be before the scratch store does.
  class Item {
   public:
    size_t size() const { return place_->size; }
    void read(std::span<std::byte> to) const;

   private:
    friend class ScratchStore;
    struct Place {
      explicit Place(ScratchStore& owner) : scratch(owner) {}
      ~Place() { scratch.release(*this); }

      ScratchStore& scratch;
      size_t size = 0;
      std::vector<std::byte> bytes;  ///< Empty if they are in the file.
      uint64_t offset = 0;
    };
    std::unique_ptr<Place> place_;
  };

  explicit ScratchStore(std::filesystem::path folder, size_t memory = size_t{32} << 20)
      : folder_(std::move(folder)), free_memory_(memory) {}

  Item put(std::span<const std::byte> bytes);
  uint64_t file_size() const { return file_ ? file_->size() : 0; }

 private:
  void release(const Item::Place& place);
  void add_gap(uint64_t offset, uint64_t size);
  void remove_gap(uint64_t offset, uint64_t size);

  std::mutex mutex_;
  std::filesystem::path folder_;
  size_t free_memory_;
  std::optional<ScratchFile> file_;
  std::map<uint64_t, uint64_t> gap_sizes_;                ///< By offset.
  std::set<std::pair<uint64_t, uint64_t>> gaps_by_size_;  ///< With their offsets.
};

}  // namespace kpconv::survey
