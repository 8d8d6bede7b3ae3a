#pragma once

namespace kpconv {

/// A height at the origin, with its slopes.
struct Plane {
  float z = 0;
  float along_x = 0;
  float along_y = 0;

  float at(float x, float y) const { return z + along_x * x + along_y * y; }
};

/// Weighted least squares.
class PlaneFit {
 public:
  void add(float x, float y, float z, float weight = 1) {
    total_ += weight;
    x_ += weight * x;
    y_ += weight * y;
    z_ += weight * z;
    xx_ += weight * x * x;
    xy_ += weight * x * y;
    yy_ += weight * y * y;
    xz_ += weight * x * z;
    yz_ += weight * y * z;
  }

  /// Across points that lie within about `thickness` of one line, the plane is level. It needs a point.
  Plane plane(float thickness) const {
    const float share = 1 / total_;
    const float x = x_ * share;
    const float y = y_ * share;
    const float z = z_ * share;
    const float xx = xx_ * share - x * x + thickness * thickness;
    const float yy = yy_ * share - y * y + thickness * thickness;
    const float xy = xy_ * share - x * y;
    const float xz = xz_ * share - x * z;
    const float yz = yz_ * share - y * z;
    const float scale = 1 / (xx * yy - xy * xy);
    const float along_x = (xz * yy - yz * xy) * scale;
    const float along_y = (yz * xx - xz * xy) * scale;
    return {z - along_x * x - along_y * y, along_x, along_y};
  }

 private:
  float total_ = 0;
  float x_ = 0;
  float y_ = 0;
  float z_ = 0;
  float xx_ = 0;
  float xy_ = 0;
  float yy_ = 0;
  float xz_ = 0;
  float yz_ = 0;
};

}  // namespace kpconv
