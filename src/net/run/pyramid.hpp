#pragma once

#include <map>
#include <vector>

#include "core/backend/backend.hpp"
#include "net/graph/network.hpp"

namespace kpconv {

/// For a pass whose sizes stay on the device. Empty for any other.
struct Capacities {
  std::span<const int64_t> level_points;
  int32_t* status = nullptr;
};

/// A batch's points at every level of a network. Building it again allocates only from the back end's pool.
class Pyramid {
 public:
  void build(Backend& backend, const std::vector<double>& cells, const Batch& input,
             Capacities capacities = {});
  /// Moves levels that were built on the host to a device, where `input` is.
  void upload_to(Backend& device, const Batch& input);
  void release();

  Batch level(int index) const {
    return index == 0 ? input_ : Batch{levels_[index].points, levels_[index].starts, levels_[index].live};
  }

  /// The rows of the level before that each point of this one stands for. `index` is 1 or more.
  const Cells& cells(int index) const { return levels_[index].cells; }

 private:
  struct Level {
    Cells cells;
    Array<float> points;
    std::vector<int64_t> starts;
    Array<int32_t> count;
    LiveRows live;
  };

  Batch input_;
  std::vector<Level> levels_;
};

/// Estimates neighbour limits as KPConv-PyTorch does: for each level, the least that holds 90% of the rows. A
/// level that reads its k nearest keeps its k.
class LimitEstimate {
 public:
  explicit LimitEstimate(const Network& network);

  void add(Backend& backend, const Batch& batch);
  bool empty() const { return points_ == 0; }
  std::vector<int> limits() const;

  /// Tells the user that `limits` were estimated, and how to do better.
  std::string warning(const std::string& source) const;

 private:
  std::vector<double> cells_;
  std::vector<float> radii_;
  std::vector<int> kept_;  ///< 0 where the limit is to be estimated.
  int64_t points_ = 0;
  std::vector<std::map<int, int64_t>> rows_by_length_;
};

}  // namespace kpconv
