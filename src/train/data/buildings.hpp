#pragma once

/// A few hectares of labelled survey seldom hold a large flat roof, or a low one among trees. A network that
/// has seen none takes them for ground and for hedges.

#include <span>
#include <vector>

#include <kpconv/array.hpp>

#include "core/random.hpp"

namespace kpconv {

/// Moves the points in a random rectangle to the roof and walls of a hall, and gives them the label
/// `building`. At times the ground round it is levelled. One wall always crosses the sample, which lies
/// within `radius` of the z axis. Does nothing if the rectangle holds no point with the label `ground` to
/// stand on.
void raise_hall(View<float> points, std::span<int32_t> labels, int32_t ground, int32_t building,
                double radius, Random& random);

/// The same for a low house with a pitched roof, anywhere in the sample and often under its trees.
void raise_house(View<float> points, std::span<int32_t> labels, int32_t ground, int32_t building,
                 double radius, Random& random);

/// Among such houses, every step in the ground and every gap in the points would mark a roof. This raises or
/// levels the ground in a rectangle that holds no building.
void raise_terrace(View<float> points, std::span<int32_t> labels, int32_t ground, int32_t building,
                   double radius, Random& random);

/// The rows that remain, in order, when a rectangle gives no echo, as water does. The first always remains.
std::vector<int64_t> rows_round_a_pool(View<const float> points, double radius, Random& random);

}  // namespace kpconv
