#pragma once

#include "label/airborne/signals.hpp"

namespace kpconv::airborne {

/// An airborne model labels anything, and with confidence. Throws `model_mismatch`, with the reason, if
/// finite points in metres are plainly something else. What could be an airborne survey passes, as do a few
/// points. `signals` holds each point's `Signal`.
void check_suitable(View<const double> points, View<const double> signals);

}  // namespace kpconv::airborne
