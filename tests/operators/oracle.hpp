#pragma once

/// The definitions, written plainly and slowly in double precision. Only where a definition names float32,
/// for a point's cell and a search's distance, does the oracle round.

#include "operators/matrices.hpp"

namespace kpconv::test::oracle {

struct Cells {
  Doubles points;
  Lengths lengths;
  Doubles features;
  Ints labels;
  Ints inverse;
};

Cells grid_subsample(const Floats& points, double cell, const Lengths& lengths, const Floats& features,
                     const Ints& labels);

Ints radius_search(const Floats& queries, const Floats& supports, double radius, std::int64_t cap,
                   const SearchOptions& options = {});

double influence_at(double distance, double extent, Influence influence);

Doubles convolve(const Floats& queries, const Floats& supports, const Ints& table, const Floats& features,
                 const Floats& kernel_points, const Floats& weights, double extent,
                 const ConvolveOptions& options);

Doubles max_pool(const Floats& features, const Ints& table, Padding padding);
Doubles nearest_upsample(const Floats& features, const Ints& table);
Doubles linear(const Floats& features, const Floats& weights, const Floats& bias);
Doubles global_average(const Floats& features, const Lengths& lengths);

}  // namespace kpconv::test::oracle
