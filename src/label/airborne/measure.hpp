#pragma once

#include <span>

#include "label/airborne/features.hpp"
#include "label/airborne/signals.hpp"
#include "label/scan.hpp"

namespace kpconv::airborne {

/// What `write_measured` writes, for the rows of points in metres. `lowest` holds the land round them.
void measure(const Threads& threads, View<const float> points, std::span<const Signal> signals,
             const Raster<float>& lowest, View<float> features);

/// The same for a scan of any extent, which is all that is known of the land.
Array<float> measure(const Threads& threads, const Scan& scan, std::span<const Signal> signals);

}  // namespace kpconv::airborne
