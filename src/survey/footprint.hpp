#pragma once

/// Telling whether two files that overlap are parts of one survey.

#include <map>
#include <set>
#include <span>

#include <kpconv/cloud.hpp>

#include "label/tiles/squares.hpp"

namespace kpconv::survey {

/// A sample of a file's surface: the occupied small squares with the lowest hashes. Two files' samples pick
/// the same squares where they overlap.
struct Footprint {
  struct Square {
    double x = 0;  ///< Of its centre.
    double y = 0;
    double low = 0;
    double high = 0;
  };

  /// `points` are those of the batch that the network sees, in metres. `cell` is the model's.
  void add(const Cloud& batch, View<const double> points, double cell);

  std::vector<double> as_numbers() const;
  static Footprint of_numbers(std::span<const double> numbers);

  std::map<uint32_t, Square> squares;
  Box box;
  double count = 0;  ///< Of the points.
  double time = 0;   ///< The last point's adjusted standard GPS time, or 0.
  std::set<int32_t> classes;
};

/// Whether files with these bounds may be rivals.
bool may_be_rivals(const Box& a, const Box& b, double cell);

/// Whether they are different scans of their common ground: copies, other years, or other places in local
/// coordinates. Strips, buffers and files of one class each are not.
bool are_rivals(const Footprint& a, const Footprint& b, double cell);

}  // namespace kpconv::survey
