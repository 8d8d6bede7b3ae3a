#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include <kpconv/cloud.hpp>

namespace kpconv::cli {

/// What one pass over a file's points tells, in memory that does not grow with them.
struct Census {
  std::int64_t finite_points = 0;
  std::optional<Bounds> bounds;
  /// The points of each class code from -1 to 65535.
  std::map<int, std::int64_t> classes;
  /// Points in a square metre of the ground that they cover.
  std::optional<double> density;
  /// What `suggest_cell` gives, in metres. For a large file it sees a patch of it, at its full density.
  std::optional<double> cell;
};

Census take_census(Context& context, CloudReader& reader);

}  // namespace kpconv::cli
