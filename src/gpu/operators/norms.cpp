#include <algorithm>

#include "gpu/operators/kernel_arguments.hpp"
#include "gpu/operators/operators.hpp"
#include "gpu/operators/row_partition.hpp"

namespace kpconv::gpu {
namespace {

/// The channels of a group. Without moments, each is its own.
int channels_per_group(int64_t channels, View<const float> moments) {
  return layer_size(moments.cols == 0 ? 1 : channels / moments.cols);
}

/// The values that a group's means divide by.
float values_per_group(int64_t rows, int size) {
  return static_cast<float>(std::max<int64_t>(rows * size, 1));
}

/// The kernels' NORM_PARAMETERS.
auto norm_arguments(const Normalization& norm, int64_t channels) {
  return std::tuple(norm.features, layer_size(channels), norm.moments,
                    channels_per_group(channels, norm.moments), norm.epsilon, norm.weight.data,
                    norm.negative_slope);
}

/// A block for each group of channels.
LaunchConfig finishing(const RowPartition& partition, int64_t channels, int size) {
  return {.blocks = channels / size,
          .instructions = instructions_per_visit * size * divide_up(partition.parts, block_size)};
}

class GpuNorm final : public NormOps, Launcher {
 public:
  using Launcher::Launcher;

  void measure_groups(const MeasureGroupsArgs& args) override;
  void track_moments(const TrackMomentsArgs& args) override;
  void normalize(const NormalizeArgs& args) override;
  void normalize_backward(const NormalizeBackwardArgs& args) override;
};

void GpuNorm::measure_groups(const MeasureGroupsArgs& args) {
  const auto& features = args.features;
  if (features.cols == 0) return;
  const int size = channels_per_group(features.cols, args.moments);
  const RowPartition partition(row_count(features), divide_up(features.cols, 4));
  const auto pairs = allocate<float>(round_up(features.cols, 4) * partition.parts, 2);
  for (const bool second_round : {false, true}) {
    launch(Kernel::sum_deviations, partition.config(), partition.arguments(), features,
           layer_size(features.cols), second_round ? args.moments.data : nullptr, size, pairs);
    launch(Kernel::finish_moments, finishing(partition, features.cols, size), pairs, partition.parts, size,
           values_per_group(features.rows, size), int{second_round}, args.moments);
  }
}

void GpuNorm::track_moments(const TrackMomentsArgs& args) {
  if (args.rows < 2) return;
  launch(Kernel::track_moments, covering(args.moments.cols), args.moments, layer_size(args.moments.cols),
         unbiasing(args.rows), args.momentum, args.running_mean.data, args.running_variance.data);
}

void GpuNorm::normalize(const NormalizeArgs& args) {
  launch(Kernel::normalize_rows, covering_float4s(args.out), norm_arguments(args.norm, args.out.cols),
         args.norm.bias.data, args.norm.residual, args.out, row_count(args.out));
}

void GpuNorm::normalize_backward(const NormalizeBackwardArgs& args) {
  const auto& norm = args.norm;
  const auto& gradient = args.gradient;
  const auto& out = args.out;
  const int64_t channels = gradient.cols;
  if (channels == 0) return;
  Normalization read = norm;
  const bool through_moments = args.flows_through_moments();
  if (!through_moments && !out.weight.present()) read.features = {};
  const auto inputs = std::tuple(norm_arguments(read, channels), args.result, gradient);

  auto means = allocate<float>(through_moments ? 2 : 0, norm.moments.cols);
  if (through_moments || out.weight.present() || out.bias.present()) {
    const int size = through_moments ? channels_per_group(channels, norm.moments) : 1;
    const RowPartition partition(row_count(gradient), divide_up(channels, 4));
    const auto pairs = allocate<float>(round_up(channels, 4) * partition.parts, 2);
    launch(Kernel::sum_norm_gradients, partition.config(), partition.arguments(), inputs, pairs);
    launch(Kernel::finish_norm_gradients, finishing(partition, channels, size), pairs, partition.parts, size,
           values_per_group(gradient.rows, size), norm.weight.data, out.weight.data, out.bias.data,
           means.view());
  }
  if (out.features.values.present() || out.residual.values.present()) {
    launch(Kernel::normalize_backward, covering_float4s(gradient), inputs, row_count(gradient), means.view(),
           target_arguments(out.features), target_arguments(out.residual));
  }
}

}  // namespace

std::shared_ptr<NormOps> make_norms(Backend& backend, Runtime& runtime) {
  return std::make_shared<GpuNorm>(backend, runtime);
}

}  // namespace kpconv::gpu
