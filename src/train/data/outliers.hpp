#pragma once

#include "core/random.hpp"
#include "train/data/raw_samples.hpp"

namespace kpconv {

/// Labelled files have been cleaned, and raw ones have not. A network that has seen no point under the ground
/// takes the ground above one for a roof.
///
/// Adds stray points with the label `noise`, alone and in clusters, below and above one sample. Unless
/// `floor` is -1, the low ones lie under points with that label.
void add_outliers(RawSamples& sample, double cell, int32_t noise, int32_t floor, Random& random);

}  // namespace kpconv
