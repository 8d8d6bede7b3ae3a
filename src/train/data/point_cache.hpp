#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "core/system.hpp"
#include "label/scan.hpp"

namespace kpconv {

/// Labelled points on disk, in square columns that can be read one by one. Threads may share it once it is
/// full.
class PointCache {
 public:
  struct Place {
    int file = 0;
    double x = 0;  ///< In blocks. Doubles, so that no coordinate overflows.
    double y = 0;

    auto operator<=>(const Place&) const = default;
  };

  /// A file that is added in parts may have several blocks at one place.
  struct Block {
    Place place;
    Position origin{};
    uint64_t offset = 0;
    int64_t size = 0;
    std::map<int32_t, int64_t> codes;  ///< The points of each.
  };

  /// A point is a row of floats: its position from the block's origin, its code's bits, and its features.
  enum Column { code_column = 3, first_feature = 4 };

  PointCache(const std::filesystem::path& folder, double side, int64_t features)
      : file_(folder), side_(side), width_(first_feature + features) {}

  void add(int file, const Scan& scan, std::span<const int32_t> codes, std::span<const int32_t> rows);

  double side() const { return side_; }
  const std::vector<Block>& blocks() const { return blocks_; }

  /// The indices of the blocks that a circle may touch.
  std::vector<int64_t> blocks_near(int file, const Position& center, double reach) const;
  View<const float> read(const Block& block, std::vector<float>& room) const;

 private:
  ScratchFile file_;
  double side_;
  int64_t width_;
  std::vector<Block> blocks_;
  std::multimap<Place, int64_t> by_place_;
};

}  // namespace kpconv
