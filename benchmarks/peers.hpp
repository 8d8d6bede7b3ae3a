#pragma once

/// The native peers: nanoflann, OpenBLAS for the floor, and the loops that measure the machine.

#include <vector>

#include "core/threads.hpp"
#include "timing.hpp"
#include "workloads.hpp"

namespace kpconv::bench {

/// Builds a kd-tree and fills the table as `radius_search` does.
void nanoflann_search(const Threads& threads, View<const float> points, double radius, View<int32_t> table);

/// The same for `knn_search`.
void nanoflann_nearest(const Threads& threads, View<const float> points, View<int32_t> table);

/// Throws unless the tables name equally distant points, since nanoflann leaves ties in any order. Padding
/// counts as a point at the radius.
void require_same_distances(const Workload& workload, const Array<int32_t>& ours,
                            const Array<int32_t>& theirs);

/// The weight products of a layer or network, and nothing else.
class Floor {
 public:
  struct Product {
    int64_t rows, depth, columns;
  };

  Floor(std::vector<Product> products, int threads);

  /// The products of the network's graph as written, on these points.
  static std::vector<Product> products_of(Context& context, const Network& network, View<const float> points);

  double flops() const;
  void run();

 private:
  std::vector<Product> products_;
  std::vector<Array<float>> weights_;
  Array<float> left_;
  Array<float> out_;
};

Work floor_of(const Context& context, std::vector<Floor::Product> products);

/// Keeps a core's multiply-add units busy, and touches no memory.
void multiply_and_add(int64_t steps);

/// Reads the values as fast as memory gives them.
void read_through(const float* values, int64_t count);

}  // namespace kpconv::bench
