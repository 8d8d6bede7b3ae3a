/// Norms. Each call makes one pass over the rows, and a gradient makes two.

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <numeric>

#include "cpu/layers/operators.hpp"
#include "cpu/layers/row_kernels.hpp"

namespace kpconv::cpu {
namespace {

/// Cuts matrices of one shape into blocks of folded rows, by that shape alone.
class Blocks {
 public:
  /// The first matrix is present.
  Blocks(const Workspace& work, std::initializer_list<View<const float>> matrices)
      : work_(work),
        rows_(matrices.begin()->rows),
        channels_(matrices.begin()->cols),
        dense_(std::ranges::all_of(matrices, [](auto matrix) { return matrix.stride == matrix.cols; })) {
    if (channels_ < tuning::folded_channels) {
      const int64_t whole_lines = cache_line_floats / std::gcd(channels_, cache_line_floats);
      fold_ = round_up(divide_up(tuning::folded_channels, channels_), whole_lines);
    }
    grain_ = round_up(std::max(rows_per_chunk(channels_), divide_up(rows_, tuning::max_sum_blocks)), fold_);
  }

  /// The array of channels with `value(channel)` in it.
  template <class Value>
  Array<float> channels(const Value& value) const {
    auto values = work_.allocate<float>(fold_, channels_);
    float* first = values.data();
    for (int64_t c = 0; c < channels_; ++c) first[c] = static_cast<float>(value(c));
    for (int64_t copy = 1; copy < fold_; ++copy) std::copy_n(first, channels_, &values(copy));
    return values;
  }

  /// Calls `body(FoldedRows)` for each block.
  template <class Body>
  void for_each(const Body& body) const {
    work_.threads.parallel_for(rows_, grain_, [&](Chunk chunk) { body(rows_in(chunk)); });
  }

  /// Two sums for each channel, as two rows. `add(FoldedRows, View<double>)` adds a block's.
  template <class Add>
  Array<double> sum(const Add& add) const {
    const int64_t width = fold_ * channels_;
    const int64_t stride = round_up(width, cache_line_floats);
    auto scratch = work_.allocate<double>(work_.threads.count(), 2 * stride);
    auto blocks = work_.allocate<double>(divide_up(rows_, grain_), 2 * channels_);
    work_.threads.parallel_for(rows_, grain_, [&](Chunk chunk) {
      const View<double> own(&scratch(chunk.worker), 2, width, stride);
      std::fill_n(own.data, 2 * stride, 0.0);
      add(rows_in(chunk), own);
      for (int which = 0; which < 2; ++which)
        sum_rows({own.row(which), fold_, channels_}, &blocks(chunk.index, which * channels_));
    });
    auto sums = work_.allocate<double>(2, channels_);
    sum_rows(blocks, sums.data());
    return sums;
  }

 private:
  FoldedRows rows_in(Chunk chunk) const { return {chunk.begin, chunk.end, channels_, fold_, dense_}; }

  static void sum_rows(View<const double> rows, double* sum) {
    std::fill_n(sum, rows.cols, 0.0);
    for (int64_t row = 0; row < rows.rows; ++row) {
      for (int64_t c = 0; c < rows.cols; ++c) sum[c] += rows(row, c);
    }
  }

  const Workspace& work_;
  int64_t rows_;
  int64_t channels_;
  bool dense_;
  int64_t fold_ = 1;
  int64_t grain_ = 1;
};

/// The numbers of each channel of a norm, with neutral ones for the parts that it lacks.
struct Channels {
  Channels(const Normalization& given, int64_t count)
      : norm(given), group_size(given.moments.present() ? count / given.moments.cols : count) {}

  int64_t group(int64_t c) const { return group_size == 1 ? c : c / group_size; }
  float center(int64_t c) const { return norm.moments.present() ? norm.moments(0, group(c)) : 0; }
  float inverse_deviation(int64_t c) const {
    return norm.moments.present() ? 1 / std::sqrt(norm.moments(1, group(c)) + norm.epsilon) : 1;
  }
  float weight(int64_t c) const { return norm.weight.present() ? norm.weight(0, c) : 1; }
  float scale(int64_t c) const { return weight(c) * inverse_deviation(c); }
  float bias(int64_t c) const { return norm.bias.present() ? norm.bias(0, c) : 0; }

  const Normalization& norm;
  int64_t group_size;
};

/// Turns each channel's `Σ g` and `Σ g x` into the offset and the scale of `x` that the moments add to the
/// features' gradient.
void differentiate_moments(const Channels& channels, int64_t rows, View<double> sums) {
  const auto count = static_cast<double>(rows * channels.group_size);
  for (int64_t first = 0; first < sums.cols; first += channels.group_size) {
    double through_mean = 0;
    double through_variance = 0;
    for (int64_t c = first; c < first + channels.group_size; ++c) {
      through_mean += channels.weight(c) * sums(0, c);
      through_variance += channels.weight(c) * sums(1, c);
    }
    const double inverse = channels.inverse_deviation(first);
    const double factor = -inverse / count;
    std::fill_n(&sums(0, first), channels.group_size, factor * through_mean);
    std::fill_n(&sums(1, first), channels.group_size, factor * inverse * inverse * through_variance);
  }
}

class CpuNorm final : public NormOps {
 public:
  explicit CpuNorm(const Workspace& work) : work_(work) {}

  void measure_groups(const MeasureGroupsArgs& args) override;
  void track_moments(const TrackMomentsArgs& args) override;
  void normalize(const NormalizeArgs& args) override;
  void normalize_backward(const NormalizeBackwardArgs& args) override;

 private:
  const Workspace& work_;
};

void CpuNorm::measure_groups(const MeasureGroupsArgs& args) {
  const View<const float> features = args.features.floats();
  const auto& moments = args.moments;
  if (features.rows == 0) {
    for (int which = 0; which < 2; ++which) std::fill_n(moments.row(which), moments.cols, 0.0F);
    return;
  }
  // Measured from the first row and in double, one pass loses nothing to a large mean.
  const Blocks blocks(work_, {features});
  const Array<float> center = blocks.channels([&](int64_t c) { return features(0, c); });
  const Array<double> sums = blocks.sum([&](FoldedRows rows, View<double> own) {
    work_.row_loops.sum_powers(rows, features, center.data(), own);
  });

  const int64_t group_size = features.cols / moments.cols;
  const double per_row = 1 / static_cast<double>(features.rows);
  const double per_channel = 1 / static_cast<double>(group_size);
  const auto mean_of = [&](int64_t c) { return center(0, c) + sums(0, c) * per_row; };
  for (int64_t group = 0; group < moments.cols; ++group) {
    const int64_t first = group * group_size;
    double mean = 0;
    for (int64_t c = first; c < first + group_size; ++c) mean += mean_of(c);
    mean *= per_channel;
    double variance = 0;
    for (int64_t c = first; c < first + group_size; ++c) {
      const double apart = mean_of(c) - mean;
      variance += (sums(1, c) - sums(0, c) * sums(0, c) * per_row) * per_row + apart * apart;
    }
    moments(0, group) = static_cast<float>(mean);
    moments(1, group) = static_cast<float>(std::max(variance * per_channel, 0.0));
  }
}

void CpuNorm::track_moments(const TrackMomentsArgs& args) {
  if (args.rows < 2) return;
  for (int64_t c = 0; c < args.moments.cols; ++c) {
    args.running_mean(0, c) =
        (1 - args.momentum) * args.running_mean(0, c) + args.momentum * args.moments(0, c);
    args.running_variance(0, c) = (1 - args.momentum) * args.running_variance(0, c) +
                                  args.momentum * (args.moments(1, c) * unbiasing(args.rows));
  }
}

void CpuNorm::normalize(const NormalizeArgs& args) {
  const auto& norm = args.norm;
  const View<float> out = args.out.floats();
  if (out.rows == 0) return;
  const Blocks blocks(work_, {out, norm.features.floats(), norm.residual.floats()});
  const Channels channels(norm, out.cols);
  const Array<float> center = blocks.channels([&](int64_t c) { return channels.center(c); });
  const Array<float> scale = blocks.channels([&](int64_t c) { return channels.scale(c); });
  const Array<float> bias = blocks.channels([&](int64_t c) { return channels.bias(c); });
  const NormJob job{norm.features.floats(),
                    norm.residual.floats(),
                    center.data(),
                    scale.data(),
                    bias.data(),
                    norm.negative_slope,
                    out};
  blocks.for_each([&](FoldedRows rows) { work_.row_loops.normalize(rows, job); });
}

void CpuNorm::normalize_backward(const NormalizeBackwardArgs& args) {
  const auto& norm = args.norm;
  const View<const float> result = args.result.floats();
  const View<const float> gradient = args.gradient.floats();
  const auto& out = args.out;
  const Blocks blocks(work_, {gradient, result, norm.features.floats(), out.features.values.floats(),
                              out.residual.values.floats()});
  const Channels channels(norm, gradient.cols);
  const Array<float> center = blocks.channels([&](int64_t c) { return channels.center(c); });
  const bool through_moments = args.flows_through_moments();
  NormTerms terms{gradient, result, norm.negative_slope, {}, center.data()};

  Array<double> sums;
  if (through_moments || out.weight.present() || out.bias.present()) {
    if (through_moments || out.weight.present()) terms.features = norm.features.floats();
    sums = blocks.sum(
        [&](FoldedRows rows, View<double> own) { work_.row_loops.sum_gradients(rows, terms, own); });
    for (int64_t c = 0; c < out.bias.cols; ++c) out.bias(0, c) = static_cast<float>(sums(0, c));
    for (int64_t c = 0; c < out.weight.cols; ++c)
      out.weight(0, c) = static_cast<float>(sums(1, c) * channels.inverse_deviation(c));
  }
  if (gradient.rows == 0 || (!out.features.values.present() && !out.residual.values.present())) return;

  if (through_moments) {
    differentiate_moments(channels, gradient.rows, sums);
  } else {
    terms.features = {};
  }
  const Array<float> scale = blocks.channels([&](int64_t c) { return channels.scale(c); });
  const Array<float> offset = blocks.channels([&](int64_t c) { return through_moments ? sums(0, c) : 0; });
  const Array<float> feature_scale =
      blocks.channels([&](int64_t c) { return through_moments ? sums(1, c) : 0; });
  const NormGradientJob job{terms,
                            scale.data(),
                            feature_scale.data(),
                            offset.data(),
                            floats_of(out.features),
                            floats_of(out.residual)};
  blocks.for_each([&](FoldedRows rows) { work_.row_loops.normalize_backward(rows, job); });
}

}  // namespace

std::shared_ptr<NormOps> make_norms(const Workspace& work) { return std::make_shared<CpuNorm>(work); }

}  // namespace kpconv::cpu
