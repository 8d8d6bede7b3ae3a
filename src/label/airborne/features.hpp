#pragma once

/// What an airborne model reads. Models are trained on these values, so their meaning never changes: another
/// feature needs another name.

#include <kpconv/model.hpp>

#include "core/threads.hpp"
#include "label/airborne/relief.hpp"

namespace kpconv::airborne {

enum Feature {
  constant,
  height_1m,  ///< Above a plane through the lowest points of the 3 × 3 cells of 1 m round the point.
  height_3m,
  near_step,  ///< This and the next two are the `Relief`.
  far_step,
  gaps,
  echo,  ///< As in `Signal`.
  intensity_rank,
  feature_count
};

std::vector<InputFeature> input_features();

/// Whether it reads exactly those.
bool is_airborne(const ModelInfo& model);

/// Whether it is airborne, and its codes are LAS's with ground and both kinds of noise among them. Only then
/// is noise filtered, and are labels corrected by their height.
bool has_asprs_classes(const ModelInfo& model);

/// Whether it also has all three classes of vegetation.
bool splits_vegetation(const ModelInfo& model);

/// The index of the class with this code, or -1.
int32_t class_index(const ModelInfo& model, int32_t code);

/// Writes a point's features, as far as they do not follow from the points near it.
inline void write_measured(const Relief& relief, float echo_kind, float rank, float* features) {
  std::ranges::copy(std::array<float, feature_count>{1, 0, 0, relief.near_step, relief.far_step, relief.gaps,
                                                     echo_kind, rank},
                    features);
}

/// Adds the heights to what `write_measured` wrote, and bounds all, so that no stray point has a large say.
void finish_features(const Threads& threads, View<const float> points, View<float> features);

/// Whether the land round a point with these finished features has the holes that water leaves.
bool has_gaps(const float* features);

}  // namespace kpconv::airborne
