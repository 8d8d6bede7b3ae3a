#pragma once

#include <kpconv/training.hpp>

#include "net/file/safetensors.hpp"
#include "train/history.hpp"

namespace kpconv {

constexpr int64_t max_samples_per_step = 64;

/// All that a run needs to go on as if it had never stopped. Samples follow from the seed and the step.
struct TrainingState {
  Network network;
  std::map<std::string, Tensor> optimizer;
  std::map<std::string, Tensor> best;  ///< Empty before the first validation.
  Metadata job;                        ///< What must be the same to resume, by names for people.
  int64_t replaces_model = 0;  ///< 1 if an earlier run's model is there, which stays until this run ends.
  int64_t samples_per_step = 1;
  int64_t step = 0;
  double seconds = 0;
  double points = 0;
  double loss_sum = 0;  ///< Since the last entry of the log.
  int64_t best_step = 0;
  double best_iou = 0;
  std::vector<LogEntry> log;
};

/// A checkpoint is the model file of the latest weights, with the rest of the state in its appendix.
void write_training_checkpoint(const TrainingState& state, const std::filesystem::path& path);

/// Refuses the checkpoint of another job, and says what differs.
TrainingState read_training_checkpoint(const std::filesystem::path& path, const Metadata& job);

Metadata describe_job(const std::vector<LabelledFile>& files, const TrainingOptions& options);

}  // namespace kpconv
