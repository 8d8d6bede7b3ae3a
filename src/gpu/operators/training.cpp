// The loss and the optimiser.

#include <algorithm>

#include "gpu/operators/kernel_arguments.hpp"
#include "gpu/operators/operators.hpp"

namespace kpconv::gpu {

namespace {

class GpuTraining final : public TrainingOps, Launcher {
 public:
  using Launcher::Launcher;

  void cross_entropy(const CrossEntropyArgs& args) override;
  void set_cross_entropy(const SetCrossEntropyArgs& args) override;
  void adam_step(const AdamStepArgs& args) override;
};

void GpuTraining::cross_entropy(const CrossEntropyArgs& args) {
  const auto& logits = args.logits;
  LaunchConfig config = covering(logits.rows);
  config.instructions += instructions_per_visit * logits.cols;
  const auto partials = allocate<float>(config.blocks);
  launch(Kernel::cross_entropy, config, logits, row_count(logits), layer_size(logits.cols), args.labels,
         args.class_weights.data, args.gradient, partials);
  add_partials(partials, config.blocks, args.loss);
}

void GpuTraining::set_cross_entropy(const SetCrossEntropyArgs& args) {
  const auto& logits = args.logits;
  LaunchConfig config = covering(logits.rows);
  config.instructions += instructions_per_visit * logits.cols;
  const auto partials = allocate<float>(config.blocks);
  launch(Kernel::set_cross_entropy, config, logits, row_count(logits), layer_size(logits.cols),
         args.set_of_rows, args.sets.data, row_count(args.sets), args.gradient, partials);
  add_partials(partials, config.blocks, args.loss);
}

void GpuTraining::adam_step(const AdamStepArgs& args) {
  const auto& step = args.step;
  const int64_t count = args.values.rows * args.values.cols;
  launch(Kernel::adam_step, covering(count), step.first_beta, step.second_beta, step.decay, step.rate,
         step.epsilon, count, args.gradient.data, args.first_moment.data, args.second_moment.data,
         args.values.data);
}

}  // namespace

std::shared_ptr<TrainingOps> make_training(Backend& backend, Runtime& runtime) {
  return std::make_shared<GpuTraining>(backend, runtime);
}

}  // namespace kpconv::gpu
