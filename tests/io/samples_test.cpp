/// Files that other programs wrote.

#include <algorithm>
#include <cmath>
#include <sstream>

#include "io/fixtures.hpp"

namespace kpconv::test {
namespace {

struct Sample {
  std::string name;
  std::int64_t points = 0;
  std::array<double, 6> bounds{};

  std::filesystem::path path() const { return shared_file("data/formats/" + name); }
  std::string extension() const { return std::filesystem::path(name).extension().string(); }
};

std::vector<Sample> samples(std::initializer_list<std::string> extensions) {
  std::istringstream table(read_file(shared_file("data/formats/expected.tsv")));
  std::vector<Sample> chosen;
  std::string line;
  std::getline(table, line);
  while (std::getline(table, line)) {
    std::istringstream cells(line);
    Sample sample;
    std::int64_t finite_points = 0;
    cells >> sample.name >> sample.points >> finite_points;
    for (double& bound : sample.bounds) cells >> bound;
    if (std::count(extensions.begin(), extensions.end(), sample.extension()) != 0) chosen.push_back(sample);
  }
  REQUIRE(!chosen.empty());
  return chosen;
}

void check_count_and_bounds(const Cloud& cloud, const Sample& sample) {
  REQUIRE(cloud.size() == sample.points);
  for (int axis = 0; axis < 3 && cloud.size() != 0; ++axis) {
    Values values;
    for (std::int64_t row = 0; row < cloud.size(); ++row) values.push_back(cloud.points()(row, axis));
    CHECK(*std::min_element(values.begin(), values.end()) == sample.bounds[axis]);
    CHECK(*std::max_element(values.begin(), values.end()) == sample.bounds[3 + axis]);
  }
}

void check_only_labels_change(Files& files, Cloud& cloud, const std::string& output) {
  std::vector<std::int32_t> codes(cloud.size());
  for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = static_cast<std::int32_t>(i % 31);
  cloud.set_classification(codes);
  const Cloud back = files.through(cloud, output);
  CHECK(back.field("classification") == Values(codes.begin(), codes.end()));
  CHECK(coordinates(back) == coordinates(cloud));
  REQUIRE(back.field_names() == cloud.field_names());
  for (const std::string& name : cloud.field_names()) CHECK(back.field(name) == cloud.field(name));
}

Cloud read_sample(Files& files, const std::string& name) {
  return Cloud::read(files.context, shared_file("data/formats/" + name));
}

void check_units(Files& files, const std::string& name, double horizontal, double vertical,
                 bool degrees = false) {
  INFO(name);
  const Units units = read_sample(files, name).units();
  CHECK(std::abs(units.horizontal - horizontal) < 1e-12);
  CHECK(std::abs(units.vertical - vertical) < 1e-12);
  CHECK(units.degrees == degrees);
}

constexpr double survey_foot = 1200.0 / 3937;

}  // namespace

TEST_CASE_METHOD(Files, "LAS, PLY and KITTI samples are read, and written back byte for byte") {
  for (const Sample& sample : samples({".las", ".ply", ".bin"})) {
    INFO(sample.name);
    Cloud cloud = read_sample(*this, sample.name);
    check_count_and_bounds(cloud, sample);
    CHECK((written(cloud, sample.name) == read_file(sample.path())));
    if (sample.extension() != ".bin") check_only_labels_change(*this, cloud, sample.name);
  }
}

TEST_CASE_METHOD(Files, "LAZ and COPC samples are read and written back") {
  need_laz();
  for (const Sample& sample : samples({".laz"})) {
    INFO(sample.name);
    Cloud cloud = read_sample(*this, sample.name);
    check_count_and_bounds(cloud, sample);
    if (!contains(sample.name, "copc")) CHECK((written(cloud, "out.laz") == read_file(sample.path())));
    check_only_labels_change(*this, cloud, "out.laz");
  }
}

TEST_CASE_METHOD(Files, "a LAZ sample has the fields of its LAS twin") {
  need_laz();
  const Cloud las = read_sample(*this, "las14_pf6_evlr.las");
  const Cloud laz = read_sample(*this, "laz_pf6_evlr.laz");
  CHECK(laz.format() == "LAZ 1.4, point format 6");
  for (const std::string& name : las.field_names()) CHECK(laz.field(name) == las.field(name));
}

TEST_CASE_METHOD(Files, "relabelled COPC is plain LAZ with its CRS and without the index") {
  need_laz();
  Cloud cloud = read_sample(*this, "copc_pf7_pages.copc.laz");
  CHECK(cloud.format() == "LAZ 1.4 (COPC), point format 7");
  cloud.set_classification(std::vector<std::int32_t>(cloud.size(), 6));
  const std::string output = written(cloud, "out.copc.laz");
  CHECK(contains(warnings, "plain LAZ"));
  CHECK(!contains(output, std::string("copc\0\0\0\0", 8)));
  CHECK(number_at<std::uint32_t>(output, 100) == 2);
  CHECK(number_at<std::uint32_t>(output, 243) == 0);
  CHECK(contains(output, "COMPD_CS[\"NAD83 / Oregon LCC (m)"));
  CHECK(read("back.laz", output).format() == "LAZ 1.4, point format 7");
}

TEST_CASE_METHOD(Files, "the samples' units come from their CRS") {
  check_units(*this, "las10_pf0_one_point.las", 1, 1);
  check_units(*this, "las11_pf1.las", 1, 1);
  check_units(*this, "las12_pf0_degrees.las", 1, 1, true);
  check_units(*this, "las12_pf1_feet.las", 0.3048, 0.3048);
  check_units(*this, "las12_pf1_survey_feet.las", survey_foot, survey_foot);
  check_units(*this, "las12_pf3_empty.las", 1, 1, true);
  check_units(*this, "las14_pf6_evlr.las", survey_foot, survey_foot);
  check_units(*this, "las14_pf7_compound_crs.las", 1, survey_foot);
  CHECK(warnings.empty());
  check_units(*this, "las13_pf4_waveform.las", 1, 1);
  CHECK(contains(warnings, "taken as metres"));
  need_laz();
  check_units(*this, "laz_pf8_extra_bytes.laz", 1, 1);
  check_units(*this, "copc_pf7_pages.copc.laz", 1, survey_foot);
  check_units(*this, "copc_pf7_degrees.copc.laz", 1, 1, true);
}

TEST_CASE_METHOD(Files, "PCD and text samples are read and written back") {
  for (const Sample& sample : samples({".pcd", ".txt", ".csv", ".xyz", ".pts"})) {
    INFO(sample.name);
    Cloud cloud = read_sample(*this, sample.name);
    check_count_and_bounds(cloud, sample);
    if (sample.extension() != ".pcd") CHECK((written(cloud, sample.name) == read_file(sample.path())));
    check_only_labels_change(*this, cloud, sample.name);
  }
}

}  // namespace kpconv::test
