#pragma once

/// Units that a user gives in place of a cloud's own.

#include <kpconv/cloud.hpp>

namespace kpconv::io {

/// Throws `invalid_argument` unless both are positive lengths.
void check_units(const Units& given);

/// No unit makes a depth a height, or the Earth's axis point up.
Units overridden(const Units& stated, const Units& given);

}  // namespace kpconv::io
