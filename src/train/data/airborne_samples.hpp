#pragma once

/// What is particular to the samples of an airborne model. Each function takes one sample, whose features are
/// as `airborne::write_measured` leaves them.

#include <functional>

#include "core/random.hpp"
#include "train/data/raw_samples.hpp"
#include "train/data/training_data.hpp"

namespace kpconv {

/// The radius that gives a scan of this density about as many cells as the usual one has.
double airborne_radius(double usual_radius, double density);

RawSamples generated_sample(const TrainingData& data, double usual_radius, Random& random);

/// Real trees on a made-up cliff, and made-up wires among real trees, carry over to real surveys better than
/// scenes that are made up throughout.
void add_landform(RawSamples& sample, const TrainingData& data, double radius, Random& random);
void add_power_line(RawSamples& sample, const TrainingData& data, double radius, Random& random);

/// Runs `build`, which raises parts of the sample, and makes the relief show them.
void build_on(RawSamples& sample, const std::function<void()>& build);

/// Far from any shore or gap, calm water is just like a level field, which must stay ground.
void ignore_open_water(RawSamples& sample, const TrainingData& data);

/// Files lack fields, and the relief misleads at times, so the network must lean on neither.
void spoil_features(RawSamples& sample, int32_t ground, Random& random);

}  // namespace kpconv
