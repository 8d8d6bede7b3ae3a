#pragma once

#include "train/data/sampler.hpp"

namespace kpconv {

/// Scores the network on the data's validation squares, point by point.
Scores score_squares(Context& context, const Network& network, const TrainingData& data,
                     const Sampler& sampler);

/// Scores what labelling gives for the validation files.
Scores score_files(Context& context, const Model& model, const TrainingOptions& options,
                   const std::vector<ClassGroup>& classes);

}  // namespace kpconv
