#pragma once

/// The two files beside a picture that make a GIS open it in place.

#include <string>

namespace kpconv::preview {

/// For a picture with north up, whose top left corner is at `west` and `north`.
std::string world_file(double west, double north, double pixel);

/// GDAL's auxiliary file, which names the coordinate reference system if there is one, and makes white clear.
std::string auxiliary_file(const std::string& crs);

}  // namespace kpconv::preview
