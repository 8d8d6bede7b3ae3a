#pragma once

#include <map>

#include "label/airborne/columns.hpp"
#include "label/airborne/signals.hpp"

namespace kpconv::airborne {

/// Flight strips that disagree in height make two surfaces, and the upper one looks like grass. Returns what
/// to add to the heights of each strip that needs it, so that they agree on smooth surfaces.
std::map<std::uint16_t, float> strip_corrections(View<const float> points, std::span<const Signal> signals,
                                                 const Columns& columns);

}  // namespace kpconv::airborne
