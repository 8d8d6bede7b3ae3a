/// Labels scan after scan, as a robot's node does: robot_loop MODEL. The model may read the intensity.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

#include <kpconv/kpconv.hpp>

#include "robot_scans.hpp"

#ifdef HAVE_PCL
#include <pcl/point_cloud.h>
#include <pcl/point_types.h>
#endif

namespace {

constexpr std::uint32_t beams = 16;
constexpr std::uint32_t azimuths = 512;
constexpr std::int64_t max_points = std::int64_t{beams} * azimuths;

/// Stands for the driver: a spinning scanner in a round yard, whose wall moves with the time.
void receive(int time, robot::PointCloud2& message) {
  for (std::uint32_t i = 0; i < max_points; ++i) {
    const std::uint32_t beam = i / azimuths;
    const float azimuth = 6.2831853F * static_cast<float>(i % azimuths) / azimuths;
    const float dip = 0.05F + 0.03F * static_cast<float>(beam);
    const float range = std::min(1.7F / dip, 9 + std::sin(azimuth + 0.3F * static_cast<float>(time)));
    const std::array<float, 5> point{range * std::cos(azimuth), range * std::sin(azimuth), -range * dip, 0,
                                     0.5F};
    std::memcpy(&message.data[std::size_t{i} * message.point_step], point.data(), sizeof(point));
  }
}

template <class Label>
void timed(const char* source, int time, const std::vector<std::int32_t>& labels, const Label& label) {
  const auto start = std::chrono::steady_clock::now();
  label();
  const std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
  std::printf("%s %d: %td points have the first one's class, %d, in %.1f ms\n", source, time,
              std::count(labels.begin(), labels.end(), labels[0]), labels[0], took.count());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) return std::fprintf(stderr, "usage: robot_loop MODEL\n"), 2;
  robot::PointCloud2 message{beams, azimuths,      {{"x", 0}, {"y", 4}, {"z", 8}, {"intensity", 16}}, false,
                             32,    32 * azimuths, std::vector<std::uint8_t>(32 * max_points)};

  // Once, at the first message.
  kpconv::Context context;
  const kpconv::Model model = kpconv::Model::load(argv[1]);
  kpconv::ScanOptions options;
  options.max_points = max_points;
  options.columns = robot::columns_of(message);
  const auto columns = static_cast<std::int64_t>(options.columns.size());
  kpconv::ScanLabeller labeller(context, model, options);
  std::vector<float> spare(max_points * columns);
  std::vector<std::int32_t> labels(max_points);

  for (int time = 0; time < 5; ++time) {
    receive(time, message);
    timed("PointCloud2", time, labels, [&] {
      const kpconv::View<const float> scan = robot::view_of(message, columns, spare);
      labeller.label(context, scan, {labels.data(), scan.rows, 1});
    });
  }

#ifdef HAVE_PCL
  options.columns = robot::xyzi_columns();
  kpconv::ScanLabeller for_pcl(context, model, options);
  pcl::PointCloud<pcl::PointXYZI> cloud(azimuths, beams);
  for (int time = 0; time < 5; ++time) {
    receive(time, message);
    const kpconv::View<const float> rows = robot::view_of(message, columns, spare);
    for (std::int64_t i = 0; i < rows.rows; ++i) cloud[i] = {rows(i, 0), rows(i, 1), rows(i, 2), rows(i, 4)};
    timed("PCL", time, labels, [&] {
      const kpconv::View<const float> scan = robot::view_of(cloud);
      for_pcl.label(context, scan, {labels.data(), scan.rows, 1});
    });
  }
#endif
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
