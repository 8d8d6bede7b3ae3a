#include <cmath>
#include <limits>

#include "io/fixtures.hpp"

namespace kpconv::test {
namespace {

double largest_difference(const Cloud& a, const Cloud& b) {
  REQUIRE(a.size() == b.size());
  double largest = 0;
  for (std::int64_t i = 0; i < 3 * a.size(); ++i)
    largest = std::max(largest, std::abs(a.points().data[i] - b.points().data[i]));
  return largest;
}

std::string one_vertex(std::initializer_list<std::string> properties, const std::string& values) {
  std::string text =
      "ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nproperty float y\nproperty float z\n";
  for (const std::string& property : properties) text += "property " + property + "\n";
  return text + "end_header\n1 2 3 " + values + "\n";
}

}  // namespace

TEST_CASE_METHOD(Files, "LAS to PLY and back keeps every field and the map coordinates") {
  LasFile las{.minor_version = 4, .point_format = 8, .extra_bytes = 2, .offset = 5000000};
  las.vlrs = {vlr("LASF_Spec", 4, extra_bytes_entry(4, "Height"))};
  las.add_random(50);
  const Cloud source = read(las);
  const Cloud ply = through(source, "out.ply");
  const Cloud back = through(ply, "back.las");
  CHECK(coordinates(ply) == coordinates(source));
  CHECK(largest_difference(back, source) < 1e-8);
  CHECK(back.format() == "LAS 1.4, point format 8");
  REQUIRE(back.field_names() == source.field_names());
  for (const std::string& name : source.field_names()) {
    INFO(name);
    const auto bits = [&](const Cloud& cloud) {
      std::string bytes;
      for (const double value : cloud.field(name)) bytes += packed(value);
      return bytes;
    };
    CHECK(bits(ply) == bits(source));
    CHECK(bits(back) == bits(source));
  }
}

TEST_CASE_METHOD(Files, "LAS to PLY names what it drops, renames or rounds") {
  LasFile las{.extra_bytes = 12};
  las.vlrs = {vlr("LASF_Projection", 2112, R"(PROJCS["x",UNIT["metre",1]])"), vlr("unknown", 1, ""),
              vlr("LASF_Spec", 4, extra_bytes_entry(7, "id") + extra_bytes_entry(1, "a\nend_header"))};
  put(las.add(0), 20, ~std::uint64_t{0}, std::uint8_t{5});
  CHECK(through(read(las), "out.ply").field("a_end_header") == Values{5});
  for (const char* part : {"coordinate reference system", "variable-length records (1)",
                           "extra bytes (3 a point)", "rounds the field \"id\"", "as \"a_end_header\""}) {
    INFO(warnings << " should mention " << part);
    CHECK(contains(warnings, part));
  }
}

TEST_CASE_METHOD(Files, "bare points get a LAS scale and offset that keep them") {
  const Cloud cloud = cloud_of({500000.1234, 5000000.05, -10, 500900.5, 5000000.55, 20.25});
  const std::string output = written(cloud, "out.las");
  CHECK(output.substr(131, 24) == packed(1e-4, 1e-3, 1e-3));
  const Cloud back = read("back.las", output);
  CHECK(largest_difference(back, cloud) < 1e-9);
  CHECK(back.field("return_number") == Values{1, 1});
  CHECK(number_at<double>(output, 211) == 20.25);
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(Files, "coordinates are never rounded silently") {
  const Cloud cloud = cloud_of({1.0 / 3, 0, 0, 5000000.05, 0, 0});
  CHECK(largest_difference(through(cloud, "out.ply"), cloud) == 0);
  CHECK(warnings.empty());
  CHECK(largest_difference(through(cloud, "out.las"), cloud) < 0.005);
  CHECK(contains(warnings, "steps of 0.01, 0.001, 0.001, which moves them by up to 0.0033"));
  written(cloud, "out.bin");
  CHECK(contains(warnings, "32-bit floats, which move coordinates by up to 0.05"));
}

TEST_CASE_METHOD(Files, "LAS refuses points that it cannot place") {
  check_unwritable(cloud_of({0, 0, 0, 1, std::numeric_limits<double>::quiet_NaN(), 3}), "out.las",
                   {"point 1", "y is nan", "PLY"});
  check_unwritable(cloud_of({0, 0, 0, 1e30, 0, 0}), "out.las", {"point 1", "far"});
}

TEST_CASE_METHOD(Files, "PLY fields find their place in LAS") {
  Cloud cloud = read("in.ply", one_vertex({"uchar Red", "uchar Green", "uchar Blue", "float nx",
                                           "int intensity", "float user_data"},
                                          "255 51 0 0.5 -7 9"));
  cloud.set_classification({-1});
  const Cloud las = through(cloud, "out.las");
  CHECK(las.format() == "LAS 1.4, point format 7");
  CHECK(las.field("red") == Values{65535});
  CHECK(las.field("green") == Values{13107});
  CHECK(las.field("nx") == Values{0.5});
  CHECK(las.field("user_data") == Values{9});
  CHECK(las.field("classification") == Values{0});
  CHECK(las.field("source_intensity") == Values{-7});
  CHECK(contains(warnings, "\"intensity\" as \"source_intensity\""));
}

TEST_CASE_METHOD(Files, "KITTI scans convert both ways") {
  const std::string scan = packed(1.5F, -2.25F, 0.1F, 0.2F);
  const Cloud cloud = read("in.bin", scan);
  CHECK(coordinates(cloud) == Values{1.5, -2.25, 0.1F});
  CHECK(cloud.field("intensity") == Values{0.2F});
  CHECK(written(through(cloud, "out.ply"), "back.bin") == scan);
  const Cloud las = through(cloud, "out.las");
  CHECK(las.field("intensity") == Values{13107});
  CHECK(warnings.empty());
  CHECK(written(las, "back.bin") == packed(1.5F, -2.25F, 0.1F, 13107.0F));
  CHECK(contains(warnings, "return_number, number_of_returns"));
}

TEST_CASE_METHOD(Files, "a KITTI scan's labels go in a SemanticKITTI file beside it") {
  using std::uint16_t;
  const std::string scan = packed(1.0F, 2.0F, 3.0F, 0.5F, 4.0F, 5.0F, 6.0F, 0.25F);
  write_file(folder / "in.label", packed(uint16_t{40}, uint16_t{7}, uint16_t{252}, uint16_t{9}));
  Cloud cloud = read("in.bin", scan);
  CHECK(cloud.field("classification") == Values{40, 252});
  CHECK(cloud.field("instance") == Values{7, 9});
  cloud.set_classification({10, -1});
  const std::string labels = packed(uint16_t{10}, uint16_t{7}, uint16_t{0}, uint16_t{9});
  CHECK(written(cloud, "out.bin") == scan);
  CHECK(read_file(folder / "out.label") == labels);
  CHECK(written(cloud, "alone.LABEL") == labels);
  CHECK(warnings.empty());
  written(cloud_of({1, 2, 3}), "out.bin");
  CHECK(contains(warnings, "older"));

  cloud.set_classification({65536, 0});
  check_unwritable(cloud, "large.bin", {"65536", "0 to 65535"});
  check_refused("in.bin", scan + scan, {"in.label has 8 bytes", "4 points", "take 16"});
  check_refused("lone.label", labels, {"only labels", "lone.bin"});
}

TEST_CASE_METHOD(Files, "a SemanticKITTI sequence keeps scans and labels in folders of their own") {
  for (const char* name : {"velodyne", "labels", "predictions"})
    std::filesystem::create_directory(folder / name);
  write_file(folder / "labels/0.label", packed(40));
  Cloud cloud = read("velodyne/0.bin", packed(1.0F, 2.0F, 3.0F, 0.5F));
  CHECK(cloud.field("classification") == Values{40});
  cloud.set_classification({44});
  const Cloud predicted = through(cloud, "predictions/0.label");
  CHECK(coordinates(predicted) == Values{1, 2, 3});
  CHECK(predicted.field("classification") == Values{44});
  written(cloud, "velodyne/1.bin");
  CHECK(read_file(folder / "labels/1.label") == packed(44));
}

}  // namespace kpconv::test
