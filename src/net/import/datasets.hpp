#pragma once

/// What KPConv-PyTorch's dataset classes feed a network and read from it. A training folder records neither.

#include <string>
#include <vector>

#include <kpconv/model.hpp>

namespace kpconv {

/// Empty where the dataset has no convention for this many features.
std::vector<InputFeature> dataset_features(const std::string& dataset, int count);

std::vector<ClassInfo> dataset_classes(const std::string& dataset, int count);

}  // namespace kpconv
