#pragma once

/// What a back end implements. Arguments are already checked, and live in the back end's own memory unless a
/// comment says otherwise. Any view may have a stride and any may have no rows. Row counts fit 31 bits, but
/// their products with a width need 64. A table entry outside `[0, N)` is padding, anywhere in its row.

#include <memory>
#include <span>
#include <vector>

#include <kpconv/array.hpp>
#include <kpconv/context.hpp>
#include <kpconv/operators.hpp>

#include "core/numbers.hpp"
#include "core/threads.hpp"

namespace kpconv {

/// The first row of each cloud of a batch, then the number of rows. In host memory.
using CloudStarts = std::span<const int64_t>;

struct Batch {
  View<const float> points;
  CloudStarts starts;

  int64_t clouds() const { return std::ssize(starts) - 1; }
};

/// The finite points of a batch, grouped by cell. Cells are ordered by cloud, then by x, y and z.
struct Cells {
  int64_t count = 0;
  Array<int32_t> members;  ///< Input rows, cell by cell and ascending in each. May be longer than needed.
  Array<int32_t> starts;   ///< Where each cell begins in `members`: `count + 1` entries or more.
};

struct Search {
  Batch queries;
  Batch supports;
  float radius = 0;  ///< A neighbour has `(dx² + dy²) + dz² < radius * radius`, each step rounded to float.
};

/// Whether a row must be nearest first. Either way it holds the nearest, then -1, in an order that repeats.
enum class RowOrder { nearest_first, any };

/// `[kernel_size, inputs, outputs]` weights in the layout that the back end's products read.
struct PackedWeights {
  Array<float> data;
  int64_t kernel_size = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
};

/// What happens to a product on its way out: `y = leaky_relu(y + bias + residual, negative_slope)`.
struct Epilogue {
  View<const float> bias;             ///< `[1, Cout]`. Optional.
  View<const float> residual;         ///< `[·, Cout]`. Optional; it may be the output itself.
  View<const int32_t> residual_rows;  ///< Column 0 picks each row's residual; padding adds none. Optional.
  float negative_slope = 1;           ///< In `[0, 1]`; 1 is no activation.
};

/// An edge whose squared length is not finite counts for nothing, under any influence.
struct Convolution {
  View<const float> queries;
  View<const float> supports;
  View<const int32_t> table;
  View<const float> features;
  View<const float> kernel_points;
  const PackedWeights* weights = nullptr;
  float extent = 0;
  Influence influence = Influence::linear;
  Aggregation aggregation = Aggregation::sum;
  bool count_normalized = false;  ///< Applied before the epilogue. A row's features are summed in order.
  Epilogue epilogue;
};

/// The Gaussian influence is `exp(-d² * gaussian_rate(extent))`.
inline float gaussian_rate(float extent) {
  const double sigma = 0.3 * extent;
  return static_cast<float>(1 / (2 * sigma * sigma + 1e-9));
}

class Backend {
 public:
  virtual ~Backend() = default;

  /// Pooled memory that the operators can use. Its blocks may outlive the back end, and any thread may
  /// release one.
  virtual const std::shared_ptr<detail::Allocator>& allocator() = 0;
  Memory memory() { return allocator()->memory(); }

  template <class T>
  Array<T> allocate(int64_t rows, int64_t cols = 1) {
    return Array<T>(allocator(), rows, cols);
  }

  /// Either side may be on the host, or both on the device. Host memory is done with when this returns.
  virtual void copy(View<const std::byte> from, View<std::byte> to) = 0;
  virtual void synchronize() = 0;

  /// A point's cell is `floor(p * inverse_cell)`, at any magnitude; -0 and 0 are one cell. `cell_starts`, on
  /// the host and as long as `batch.starts`, receives the first cell of each cloud and then the count.
  virtual Cells group_cells(const Batch& batch, float inverse_cell, std::span<int64_t> cell_starts) = 0;

  /// `first + (Σ (member - first)) / n` in the members' order, each step correctly rounded to float. Summing
  /// differences keeps a crowded cell's mean inside it.
  virtual void cell_means(const Cells& cells, View<const float> values, View<float> out) = 0;

  /// Each cell's commonest label, the lowest on a tie.
  virtual void cell_modes(const Cells& cells, View<const int32_t> labels, View<int32_t> out) = 0;

  /// Each input point's cell, or -1.
  virtual void cell_of_points(const Cells& cells, View<int32_t> out) = 0;

  /// The cap, of any size from 1, is the width of `table`. Ties go to the lower index.
  virtual void find_neighbors(const Search& search, RowOrder order, View<int32_t> table) = 0;

  /// The length of each row if there were no cap. `counts` is `[M, 1]`.
  virtual void count_neighbors(const Search& search, View<int32_t> counts) = 0;

  /// The first row with an entry outside `[-1, support_count]`, or -1.
  virtual int64_t find_bad_row(View<const int32_t> table, int64_t support_count) = 0;

  /// `weights` is `[kernel_size * Cin, Cout]`. A linear layer has a kernel size of 1.
  virtual PackedWeights pack_weights(View<const float> weights, int64_t kernel_size) = 0;

  virtual void convolve(const Convolution& convolution, View<float> out) = 0;
  virtual void linear(View<const float> features, const PackedWeights& weights, const Epilogue& epilogue,
                      View<float> out) = 0;
  virtual void max_pool(View<const float> features, View<const int32_t> table, Padding padding,
                        View<float> out) = 0;

  /// Fills the columns of `out` from `first_column` on with the rows that column 0 of `rows` picks, or zeros
  /// for padding. Without `rows`, row i is copied to row i.
  virtual void gather_rows(View<const float> features, View<const int32_t> rows, int64_t first_column,
                           View<float> out) = 0;

  virtual void global_average(View<const float> features, CloudStarts starts, View<float> out) = 0;

  /// The column of each row's largest value, the lowest on a tie, or -1 if a value is not finite.
  virtual void argmax(View<const float> values, View<int32_t> out) = 0;
};

/// How the library finds a back end's devices and opens one.
struct Provider {
  const char* name;

  /// Never throws and is never empty: with no device, one unusable entry says why. Entry i has the id
  /// "name:i".
  std::vector<DeviceInfo> (*list)();

  /// Opens entry `index` of the list, which was usable. Throws `device_unavailable` if it is not after all.
  std::unique_ptr<Backend> (*open)(int index, const ContextOptions& options, const Threads& threads);
};

Provider cpu_provider();
Provider cuda_provider();
Provider opencl_provider();

}  // namespace kpconv
