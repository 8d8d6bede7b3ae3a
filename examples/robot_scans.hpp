#pragma once

/// A robot's scans as the views that `ScanLabeller` takes. Copy this file into your program.

#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include <kpconv/scan.hpp>

namespace robot {

/// The columns of a `sensor_msgs::PointCloud2`, of ROS 1 or 2: its leading floats, by their places.
template <class PointCloud2>
std::vector<std::string> columns_of(const PointCloud2& message) {
  constexpr int float32 = 7;
  if (message.is_bigendian) throw std::invalid_argument("the message is big-endian");
  std::vector<std::string> columns;
  for (const auto& field : message.fields) {
    if (field.datatype != float32 || field.count != 1 || field.offset % sizeof(float) != 0) continue;
    const std::size_t place = field.offset / sizeof(float);
    if (columns.size() <= place) columns.resize(place + 1);
    columns[place] = field.name;
  }
  return columns;
}

/// The message's own bytes, with no copy. Only if its points are not whole floats apart, as in Velodyne's 22
/// bytes, or its rows are padded, do they move to `spare`, which needs room for the largest scan's columns.
template <class PointCloud2>
kpconv::View<const float> view_of(const PointCloud2& message, std::int64_t columns,
                                  std::vector<float>& spare) {
  const std::int64_t width = message.width;
  const std::int64_t count = width * message.height;
  const std::int64_t step = message.point_step;
  const std::int64_t row_step = message.row_step;
  constexpr std::int64_t size = sizeof(float);
  if (columns * size > step || width * step > row_step ||
      static_cast<std::int64_t>(message.data.size()) < row_step * message.height)
    throw std::invalid_argument("the message is shorter than its layout says");
  if (step % size == 0 && row_step == width * step)
    return {reinterpret_cast<const float*>(message.data.data()), count, columns, step / size};

  if (static_cast<std::int64_t>(spare.size()) < count * columns)
    throw std::invalid_argument("the scan is too long");
  for (std::int64_t i = 0; i < count; ++i)
    std::memcpy(&spare[i * columns], &message.data[i / width * row_step + i % width * step], columns * size);
  return {spare.data(), count, columns};
}

/// The columns of a `pcl::PointXYZI`.
inline std::vector<std::string> xyzi_columns() { return {"x", "y", "z", "", "intensity"}; }

/// The memory of a `pcl::PointCloud<pcl::PointXYZI>`, with no copy.
template <class PointCloud>
kpconv::View<const float> view_of(const PointCloud& cloud) {
  constexpr std::int64_t stride = sizeof(typename PointCloud::PointType) / sizeof(float);
  return {reinterpret_cast<const float*>(cloud.points.data()), static_cast<std::int64_t>(cloud.size()), 5,
          stride};
}

/// Stands for `sensor_msgs::PointCloud2` where there is no ROS.
struct PointCloud2 {
  struct Field {
    std::string name;
    std::uint32_t offset = 0;
    std::uint8_t datatype = 7;
    std::uint32_t count = 1;
  };
  std::uint32_t height = 1;
  std::uint32_t width = 0;
  std::vector<Field> fields;
  bool is_bigendian = false;
  std::uint32_t point_step = 0;
  std::uint32_t row_step = 0;
  std::vector<std::uint8_t> data;
};

}  // namespace robot
