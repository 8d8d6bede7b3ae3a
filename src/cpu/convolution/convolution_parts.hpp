#pragma once

/// What the convolutions and their gradients prepare before their tiles run.

#include <algorithm>

#include "cpu/convolution/feature_kernels.hpp"

namespace kpconv::cpu {

/// The rows, padded with zeros to a multiple of `step`. They are copied only if they must be.
View<const float> padded_rows(const Workspace& work, View<const float> rows, int64_t step,
                              Array<float>& copy);

/// Whether the edge from a query to a table's entry exists and has a finite length.
bool is_edge(const KernelGeometry& geometry, int64_t query, int32_t entry);

/// What count normalisation divides each row by.
Array<float> neighbor_counts(const Workspace& work, const Convolution& convolution);

/// The kernel points rounded up to whole vectors, or 0 where there are too many inputs for the dense way.
int64_t dense_kernel_size(const Workspace& work, int64_t kernel_size, int64_t inputs);

/// A convolution's job, with the arrays that it points to.
class PreparedSums {
 public:
  /// On the sparse way, features are padded to whole vectors if that is asked for.
  PreparedSums(const Workspace& work, const Convolution& convolution, bool whole_vectors = false);

  ConvolutionJob job() const { return {convolution_, features_, kernel_axes_}; }
  bool dense() const { return kernel_axes_.size() != 0; }
  int64_t sums_per_row() const { return features_.cols * (dense() ? kernel_axes_.cols() : 1); }

 private:
  const Convolution& convolution_;
  Array<float> kernel_axes_;
  Array<float> copy_;
  View<const float> features_;
};

/// The most queries in a tile, given the table's width and the channels that are summed.
int64_t tile_rows(int64_t table_width, int64_t channels);

/// Floats in one moved kernel.
int64_t moved_width(const Workspace& work, View<const float> kernel_points);

/// A tile's scratch for each worker.
class ScratchRoom {
 public:
  struct Sizes {
    int64_t rows = 0;
    int64_t edges = 0;
    int64_t sums_per_row = 0;
    int64_t accumulators_per_row = 0;
    int64_t deformed = 0;
  };

  ScratchRoom(const Workspace& work, int64_t tasks, const Sizes& sizes);
  ConvolutionScratch of(int64_t worker);

 private:
  Array<float> floats_;
  Array<int32_t> ints_;
  Array<float> sums_;
  Array<float> accumulators_;
  Array<float> deformed_;
};

/// Sums over rows, with a copy for each block of them. The blocks follow from the sizes alone, so that the
/// threads change no bit.
class BlockSums {
 public:
  /// A copy has `size` floats, and pays from `min_rows` rows on. With a size of 0 there are only blocks.
  BlockSums(const Workspace& work, int64_t rows, int64_t min_rows, int64_t size);

  int64_t count() const { return count_; }
  int64_t first_row(int64_t block) const { return rows_ * block / count_; }

  /// Uninitialised, or null if the size is 0.
  float* of(int64_t block) { return copies_.size() == 0 ? nullptr : &copies_(block); }

  /// Adds the other copies to the first, and returns that.
  const float* total(const Workspace& work);

 private:
  int64_t rows_;
  int64_t count_;
  int64_t size_;
  Array<float> copies_;
};

}  // namespace kpconv::cpu
