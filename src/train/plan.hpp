#pragma once

/// The choices that are made before the first step.

#include <memory>

#include "train/data/training_data.hpp"
#include "train/training_checkpoint.hpp"

namespace kpconv {

/// The cell, the input radius and the features' names.
ModelInfo choose_input(Context& context, const std::vector<LabelledFile>& files,
                       const TrainingOptions& options);

/// Reads all files, and chooses the classes and the validation area.
std::unique_ptr<TrainingData> read_data(Context& context, const std::vector<LabelledFile>& files,
                                        const TrainingOptions& options, const ModelInfo& input,
                                        const std::filesystem::path& folder);

/// The network to begin with, its neighbour limits and the size of a step.
TrainingState first_state(Context& context, const TrainingData& data, const TrainingOptions& options,
                          ModelInfo input);

TrainingPlan describe_plan(const TrainingData& data, const TrainingState& state);

}  // namespace kpconv
