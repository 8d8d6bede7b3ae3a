#pragma once

/// The vector loops of norms, pooling, indexing and training. Each runs on one thread.

#include <algorithm>

#include "cpu/tuning.hpp"
#include "cpu/workspace.hpp"

namespace kpconv::cpu {

/// Some rows of a norm's matrices. Rows narrower than a vector would waste it, so `fold` of them count as
/// one, and every array with a value for each channel repeats its values that often.
struct FoldedRows {
  int64_t begin;  ///< A multiple of `fold`.
  int64_t end;
  int64_t channels;
  int64_t fold;
  bool dense;  ///< Whether no matrix has a stride. It changes no bit.
};

/// `out = leaky_relu((features - center) * scale + bias + residual, negative_slope)`.
struct NormJob {
  View<const float> features;
  View<const float> residual;
  const float* center;
  const float* scale;
  const float* bias;
  float negative_slope;
  View<float> out;
};

/// The gradient before the activation, `g`, and the centred features, `x`. Only `gradient` must be present.
struct NormTerms {
  View<const float> gradient;
  View<const float> result;
  float negative_slope;
  View<const float> features;
  const float* center;
};

/// The features get `g * scale + x * feature_scale + offset`, and the residual gets `g`.
struct NormGradientJob {
  NormTerms terms;
  const float* scale;
  const float* feature_scale;
  const float* offset;
  FloatTarget features;
  FloatTarget residual;
};

/// Lists of rows, laid out as in `Cells`.
struct RowLists {
  const int32_t* members;
  const int32_t* starts;
};

struct RowKernels {
  /// Adds each channel's `Σ x` and `Σ x²` to the two rows of `sums`, where `x = features - center`.
  void (*sum_powers)(FoldedRows rows, View<const float> features, const float* center, View<double> sums);
  void (*normalize)(FoldedRows rows, NormJob job);

  /// Adds each channel's `Σ g` and `Σ g x` to the two rows of `sums`.
  void (*sum_gradients)(FoldedRows rows, NormTerms terms, View<double> sums);
  void (*normalize_backward)(FoldedRows rows, NormGradientJob job);

  void (*copy_rows)(View<const float> from, FloatTarget out);

  /// Row i of `out` reduces the features of list i.
  void (*pool_lists)(RowLists lists, Reduction reduction, View<const float> features, FloatTarget out);

  /// Row i of `out`, which stands for row `first + i`, gets its cell's gradient: divided by the cell's size
  /// if there are `starts`, and only where it won if there are `winners`.
  void (*spread_cells)(View<const int32_t> cell_of_rows, int64_t first, const int32_t* starts,
                       View<const int32_t> winners, View<const float> gradient, FloatTarget out);

  /// For each channel, the lowest of `count` rows that holds their maximum, or no row if that is below
  /// `floor`.
  void (*find_winners)(View<const float> features, const int32_t* rows, int64_t count, float floor,
                       int32_t* winners);

  /// Row i of `out`, which stands for row `first + i`, sums the gradients of what it won among list i.
  void (*collect_winnings)(RowLists readers, int64_t first, View<const int32_t> winners,
                           View<const float> gradient, FloatTarget out);

  /// `neighbors` is room for one row of the table and a vector more.
  void (*max_pool)(View<const float> features, View<const int32_t> table, Padding padding, int32_t* neighbors,
                   View<float> out);

  /// The first row with an entry outside `[-1, support_count]`, or -1.
  int64_t (*find_bad_row)(View<const int32_t> table, int64_t support_count);

  /// `aᵀ b`, where neither is wider than `tuning::transposed_tile`.
  void (*multiply_transposed)(View<const float> a, View<const float> b, View<float> out);

  /// Returns the loss of up to `tuning::loss_rows` rows. `scratch` has that many floats for each class.
  double (*cross_entropy)(View<const float> logits, View<const int32_t> labels, const float* class_weights,
                          float* scratch, View<float> gradient);

  void (*adam_step)(AdamStep step, int64_t count, const float* gradient, float* first_moment,
                    float* second_moment, float* values);
};

/// The kernels of the best instruction set that this machine has.
const RowKernels& row_kernels();

/// The rows in a chunk of a loop that spends a few cycles on each of a row's `elements`.
inline int64_t rows_per_chunk(int64_t elements) {
  return divide_up(tuning::light_grain, std::max<int64_t>(elements, 8));
}

/// The same for a loop that only copies or compares them.
inline int64_t grain_for(int64_t elements_per_row) {
  return divide_up(8 * tuning::light_grain, std::max<int64_t>(elements_per_row, 8));
}

inline FloatTarget rows_of(FloatTarget target, int64_t begin, int64_t end) {
  return {rows_of(target.values, begin, end), target.add};
}

}  // namespace kpconv::cpu
