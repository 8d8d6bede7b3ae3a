/// A cloud that was read can be labelled, subsampled and converted, and what is written of it can be read.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include <kpconv/cloud.hpp>

#include "fuzz/targets.hpp"
#include "io/formats.hpp"

namespace kpconv::fuzz {
namespace {

/// A few bytes can rightly stand for more, which would only slow the search.
constexpr std::int64_t max_points = 5000;
constexpr std::size_t max_fields = 500;

constexpr std::array extensions{".las", ".laz", ".ply", ".pcd", ".xyz", ".txt", ".csv", ".pts", ".bin"};

bool same(std::span<const double> a, std::span<const double> b) {
  return std::ranges::equal(a, b,
                            [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
}

std::span<const double> coordinates(const Cloud& cloud) {
  return {cloud.points().data, cloud.points().row(cloud.size())};
}

/// Nothing if the format cannot hold the cloud.
std::optional<Cloud> through(Workbench& bench, const Cloud& cloud, const std::string& extension) {
  std::filesystem::remove(bench / "out.label");
  const std::filesystem::path path = bench / ("out" + extension);
  try {
    cloud.write(bench.context, path);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    check_message(error.what());
    return std::nullopt;
  }
  // Bare floats can spell the start of another format, and the content decides.
  if (extension == ".bin" && io::input_format(InputFile(path)).name != std::string_view("KITTI"))
    return std::nullopt;
  Cloud back = Cloud::read(bench.context, path);
  expect(back.size() == cloud.size(), "writing as " + extension + " keeps the number of points");
  return back;
}

void check_copy(Workbench& bench, const Cloud& cloud, const std::string& extension) {
  const std::optional<Cloud> back = through(bench, cloud, extension);
  if (!back) return;
  expect(same(coordinates(cloud), coordinates(*back)), "a copy keeps the coordinates");
  expect(cloud.crs() == back->crs(), "a copy keeps the coordinate reference system");
  const std::vector<std::string> names = cloud.field_names();
  expect(names.size() == back->field_names().size(), "a copy keeps the fields");
  // The first, the last and a few between them.
  for (std::size_t step = 0; step < 4 && !names.empty(); ++step) {
    const std::string& name = names[step * (names.size() - 1) / 3];
    expect(same(cloud.field(name), back->field(name)), "a copy keeps the values of " + name);
  }
}

void check_labelling(Workbench& bench, Cloud& cloud, const std::string& extension) {
  std::vector<double> codes(cloud.size());
  for (std::size_t row = 0; row < codes.size(); ++row) codes[row] = static_cast<double>((row + 2) % 7);
  cloud.set_field("classification", codes);
  cloud.set_field("confidence", codes, FieldType::float32);
  const std::optional<Cloud> back = through(bench, cloud, extension);
  if (!back) return;
  expect(same(coordinates(cloud), coordinates(*back)), "labelling keeps the coordinates");
  expect(back->field(back->class_field()) == codes, "the labels come back");
}

/// `own` is the extension that keeps all that the file has. `choice` picks what else is tried.
bool check_cloud(Workbench& bench, const std::filesystem::path& path, const std::string& own,
                 std::size_t choice) {
  std::optional<CloudReader> reader = attempt([&] { return CloudReader(bench.context, path); });
  if (!reader || reader->size() > max_points || reader->header().field_names().size() > max_fields)
    return false;
  std::optional<Cloud> cloud = attempt([&] { return Cloud::read(bench.context, path); });
  if (!cloud) return false;
  expect(cloud->size() == reader->size(), "a file has as many points as its reader says");
  expect(cloud->color_range() == reader->header().color_range(), "a batch has its file's colour range");

  // The content decides the format, so the extension may be another format's.
  const std::string format = cloud->format().substr(0, 3);
  const std::string extension = format == "LAS"   ? ".las"
                                : format == "LAZ" ? ".laz"
                                : format == "PLY" ? ".ply"
                                : format == "PCD" ? ".pcd"
                                                  : own;
  const std::string other = extensions[choice / 4 % extensions.size()];
  if (choice % 4 == 0) {
    check_copy(bench, *cloud, extension);
  } else if (choice % 4 == 1) {
    check_labelling(bench, *cloud, extension);
  } else if (choice % 4 == 2) {
    const std::optional<Cloud> back = through(bench, *cloud, other);
    expect(other != ".ply" || !back || same(coordinates(*cloud), coordinates(*back)),
           "PLY keeps any coordinates");
  } else if (const std::optional<Cloud> fewer =
                 attempt([&] { return cloud->subsample(bench.context, 0.5); })) {
    through(bench, *fewer, extension);
  }
  return true;
}

/// The size makes the choices, so that an input stays a plain file, and keeps them as its bytes change.
bool check_file(Workbench& bench, std::string_view input, const std::string& extension) {
  return check_cloud(bench, bench.put("in" + extension, input), extension, input.size());
}

}  // namespace

bool las(Workbench& bench, std::string_view input) { return check_file(bench, input, ".las"); }
bool ply(Workbench& bench, std::string_view input) { return check_file(bench, input, ".ply"); }
bool pcd(Workbench& bench, std::string_view input) { return check_file(bench, input, ".pcd"); }

bool text(Workbench& bench, std::string_view input) {
  constexpr std::size_t kitti_point = 16;
  bool accepted =
      check_file(bench, input, std::array{".xyz", ".txt", ".csv", ".pts", ".csv"}[input.size() % 5]);
  if (input.size() % kitti_point == 0) {
    bench.put("in.label", input.substr(0, input.size() / 4));
    accepted |= check_cloud(bench, bench.put("in.bin", input), ".bin", input.size() / kitti_point);
  }
  return accepted;
}

}  // namespace kpconv::fuzz
