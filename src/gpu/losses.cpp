// Losses and the optimiser.

#include <algorithm>

#include "gpu/gpu_backend.hpp"
#include "gpu/kernel_arguments.hpp"

namespace kpconv::gpu {

void GpuBackend::add_partials(const Array<float>& partials, int64_t parts, View<float> out) {
  const int64_t vecs = out.rows * divide_up(out.cols, 4);
  const int across = vecs < partial_float4s ? 1 : partial_float4s;
  launch(Kernel::add_partials, {divide_up(vecs, across)}, partials, layer_size(parts), across, row_count(out),
         layer_size(out.cols), out);
}

void GpuBackend::cross_entropy(View<const float> logits, View<const int32_t> labels,
                               View<const float> class_weights, View<float> loss, View<float> gradient) {
  LaunchConfig config = covering(logits.rows);
  config.instructions += instructions_per_visit * logits.cols;
  const auto partials = allocate<float>(config.blocks);
  launch(Kernel::cross_entropy, config, logits, row_count(logits), layer_size(logits.cols), labels,
         class_weights.data, gradient, partials);
  add_partials(partials, config.blocks, loss);
}

// The gradient of `fit` needs the number of rows that are not empty, so it finds the neighbours a second
// time.
void GpuBackend::deformation_loss(const KernelGeometry& geometry, View<const float> offsets,
                                  float repulse_extent, float scale, View<float> terms,
                                  Target offset_gradient) {
  const auto inputs =
      std::tuple(geometry_arguments(geometry, offsets), row_count(geometry.table), repulse_extent);
  LaunchConfig config = covering(geometry.table.rows * geometry.kernel_points.rows);
  config.instructions = instructions_per_visit * (geometry.table.cols + geometry.kernel_points.rows);
  const auto partials = allocate<float>(config.blocks, 3);
  launch(Kernel::sum_deformation, config, inputs, partials);
  auto totals = allocate<float>(1, 3);
  add_partials(partials, config.blocks, totals);

  if (config.blocks == 0 || !offset_gradient.values.present()) config.blocks = 1;
  launch(Kernel::finish_deformation, config, inputs, totals, scale, terms.data,
         target_arguments(offset_gradient));
}

void GpuBackend::adam_step(const AdamStep& step, View<const float> gradient, View<float> first_moment,
                           View<float> second_moment, View<float> values) {
  const int64_t count = values.rows * values.cols;
  launch(Kernel::adam_step, covering(count), step.first_beta, step.second_beta, step.decay, step.rate,
         step.epsilon, count, gradient.data, first_moment.data, second_moment.data, values.data);
}

}  // namespace kpconv::gpu
