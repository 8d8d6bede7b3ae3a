#pragma once

/// Brute force for nearest neighbours and farthest points, and the clouds that defeat grids and trees.

#include <kpconv/search.hpp>

#include "operators/oracle.hpp"

namespace kpconv::test {
namespace oracle {

Ints knn_search(const Floats& queries, const Floats& supports, std::int64_t k,
                const SearchOptions& options = {});

/// Padded to the longest row.
Ints radius_search_padded(const Floats& queries, const Floats& supports, double radius,
                          const SearchOptions& options = {});

Ints farthest_point_sample(const Floats& points, const Lengths& counts,
                           const FarthestPointOptions& options = {});

}  // namespace oracle

inline constexpr const char* awkward_kinds[] = {"line", "plane",    "lattice", "duplicates", "outliers",
                                                "core", "thinning", "offset",  "one place"};

Floats awkward_cloud(const std::string& kind, std::int64_t count);

}  // namespace kpconv::test
