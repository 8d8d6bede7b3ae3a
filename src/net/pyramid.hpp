#pragma once

#include <map>
#include <vector>

#include "core/backend.hpp"
#include "net/network.hpp"

namespace kpconv {

/// A batch's points at every level of a network. Building it again allocates only from the back end's pool.
class Pyramid {
 public:
  void build(Backend& backend, const std::vector<double>& cells, const Batch& input);
  void release();

  Batch level(int index) const {
    return index == 0 ? input_ : Batch{levels_[index].points, levels_[index].starts};
  }

 private:
  struct Level {
    Array<float> points;
    std::vector<int64_t> starts;
  };

  Batch input_;
  std::vector<Level> levels_;
};

/// Estimates neighbour limits as KPConv-PyTorch does: for each level, the least that holds 90% of the rows.
class LimitEstimate {
 public:
  explicit LimitEstimate(const Network& network);

  void add(Backend& backend, const Batch& batch);
  bool empty() const { return points_ == 0; }
  std::vector<int> limits() const;

  /// Tells the user that `limits` were estimated, and how to do better.
  std::string warning() const;

 private:
  std::vector<double> cells_;
  std::vector<float> radii_;
  int64_t points_ = 0;
  std::vector<std::map<int, int64_t>> rows_by_length_;
};

}  // namespace kpconv
