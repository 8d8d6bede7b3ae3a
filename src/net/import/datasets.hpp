#pragma once

/// What the training programs' dataset classes feed a network and read from it, which their folders do not
/// record.

#include <filesystem>
#include <string>
#include <vector>

#include <kpconv/model.hpp>

namespace kpconv {

/// Empty where the dataset has no convention for this many features.
std::vector<InputFeature> dataset_features(const std::string& dataset, int count);

/// The same for KPConvD and KPConvX, which may standardise colours and heights by constants in their code.
std::vector<InputFeature> kpnext_features(const std::string& dataset, int count, bool chromatic_norm,
                                          bool height_norm);

/// `known` unless it is empty. Then `options` must name all `count` features, and placeholders stand in until
/// they are applied.
std::vector<InputFeature> features_or_placeholders(std::vector<InputFeature> known, int count,
                                                   const std::filesystem::path& path,
                                                   const ModelOptions& options);

std::vector<ClassInfo> dataset_classes(const std::string& dataset, int64_t count);

}  // namespace kpconv
