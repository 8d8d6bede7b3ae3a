#pragma once

#include <cstdint>
#include <optional>

#include <kpconv/array.hpp>

namespace kpconv::cli {

/// A row in which two clouds of one size have different points. There is none if the second was only rounded,
/// moved, rescaled or reprojected.
std::optional<std::int64_t> first_misplaced_row(View<const double> truth, View<const double> predicted);

}  // namespace kpconv::cli
