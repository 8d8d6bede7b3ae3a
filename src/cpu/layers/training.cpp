/// What only training needs: the loss and the optimiser's step.

#include <algorithm>
#include <numeric>

#include "cpu/layers/operators.hpp"
#include "cpu/layers/row_kernels.hpp"
#include "cpu/layers/set_loss.hpp"

namespace kpconv::cpu {
namespace {

class CpuTraining final : public TrainingOps {
 public:
  explicit CpuTraining(const Workspace& work) : work_(work) {}

  void cross_entropy(const CrossEntropyArgs& args) override;
  void set_cross_entropy(const SetCrossEntropyArgs& args) override { cpu::set_cross_entropy(args); }
  void adam_step(const AdamStepArgs& args) override;

 private:
  const Workspace& work_;
};

void CpuTraining::cross_entropy(const CrossEntropyArgs& args) {
  const auto& logits = args.logits;
  const int64_t grain = round_up(rows_per_chunk(logits.cols), tuning::loss_rows);
  auto scratch = work_.allocate<float>(work_.threads.count(), logits.cols * tuning::loss_rows);
  auto losses = work_.allocate<double>(divide_up(logits.rows, grain));
  work_.threads.parallel_for(logits.rows, grain, [&](Chunk chunk) {
    double sum = 0;
    for (int64_t begin = chunk.begin; begin < chunk.end; begin += tuning::loss_rows) {
      const int64_t end = std::min(chunk.end, begin + tuning::loss_rows);
      sum += work_.row_loops.cross_entropy(
          rows_of(logits, begin, end), rows_of(args.labels, begin, end), args.class_weights.data,
          &scratch(chunk.worker),
          args.gradient.present() ? rows_of(args.gradient, begin, end) : args.gradient);
    }
    losses(chunk.index) = sum;
  });
  args.loss(0) = static_cast<float>(std::accumulate(losses.begin(), losses.end(), 0.0));
}

void CpuTraining::adam_step(const AdamStepArgs& args) {
  work_.threads.parallel_for(args.values.rows * args.values.cols, tuning::light_grain, [&](Chunk chunk) {
    work_.row_loops.adam_step(args.step, chunk.end - chunk.begin, args.gradient.data + chunk.begin,
                              args.first_moment.data + chunk.begin, args.second_moment.data + chunk.begin,
                              args.values.data + chunk.begin);
  });
}

}  // namespace

std::shared_ptr<TrainingOps> make_training(const Workspace& work) {
  return std::make_shared<CpuTraining>(work);
}

}  // namespace kpconv::cpu
