/// Batches, and the fields that a program sets.

#include "io/fixtures.hpp"

namespace kpconv::test {
namespace {

using std::int64_t, std::uint16_t;

/// Sets fields that depend only on each point's place in the file.
void label(Cloud& cloud, int64_t first) {
  std::vector<std::int32_t> codes;
  Values confidence;
  for (int64_t point = first; point < first + cloud.size(); ++point) {
    codes.push_back(static_cast<std::int32_t>(point % 19));
    confidence.push_back(static_cast<double>(point % 8) / 8);
  }
  cloud.set_classification(codes);
  cloud.set_field("confidence", confidence, FieldType::float32, "Of the class");
}

/// Several blocks of every format. Only the last point has a colour above 255, or a height that needs a fine
/// scale.
Cloud long_cloud() {
  constexpr int count = 70001;
  Values xyz, red;
  for (int i = 0; i < count; ++i) {
    xyz.insert(xyz.end(), {500000 + i * 0.25, 5000000.5 - i % 1000, i + 1 < count ? 1 : 1.0625});
    red.push_back(i + 1 < count ? i % 256 : 300);
  }
  Cloud cloud = cloud_of(xyz);
  for (const char* name : {"red", "green", "blue"}) cloud.set_field(name, red, FieldType::uint16);
  return cloud;
}

}  // namespace

TEST_CASE_METHOD(Files, "batches give the file that the whole cloud gives") {
  const auto [from, to] = GENERATE(table<std::string, std::string>({{"las", "laz"},
                                                                    {"laz", "laz"},
                                                                    {"laz", "ply"},
                                                                    {"ply", "ply"},
                                                                    {"ply", "las"},
                                                                    {"bin", "bin"},
                                                                    {"pcd", "pcd"},
                                                                    {"csv", "csv"},
                                                                    {"xyz", "pcd"}}));
  INFO(from << " to " << to);
  if (from == "laz" || to == "laz") need_laz();
  Cloud whole = through(long_cloud(), "in." + from);
  label(whole, 0);
  CloudReader reader(context, folder / ("in." + from));
  REQUIRE(reader.size() == whole.size());
  CloudWriter writer(reader, folder / ("batches." + to));
  int batches = 0;
  int64_t first = 0;
  while (std::optional<Cloud> batch = reader.next(1)) {
    CHECK(batch->color_range() == whole.color_range());
    label(*batch, first);
    writer.write(*batch);
    first += batch->size();
    ++batches;
  }
  CHECK(batches > 1);
  CHECK(!std::filesystem::exists(folder / ("batches." + to)));
  writer.finish();
  CHECK((read_file(folder / ("batches." + to)) == written(whole, "whole." + to)));
}

TEST_CASE_METHOD(Files, "a reader describes its file, and rewinds") {
  std::string las = written(long_cloud(), "in.las");
  put(las, 179, 500001.0);
  write_file(folder / "in.las", las);
  CloudReader reader(context, folder / "in.las", {.units = Units{0.3048, 1}});
  CHECK(reader.header().size() == 0);
  CHECK(reader.header().has_field("red"));
  CHECK(reader.header().color_range() == 65535);
  CHECK(reader.header().units().horizontal == 0.3048);
  const Values first = coordinates(*reader.next(40000));
  CHECK(first.size() == 3 * 32768);
  CHECK(reader.stated_bounds()->max == std::array{500001.0, 5000000.5, 1.0625});
  CHECK(reader.measure_bounds()->max == std::array{517500.0, 5000000.5, 1.0625});
  CHECK(reader.next()->size() == reader.size() - 32768);
  CHECK(!reader.next());
  reader.rewind();
  CHECK((coordinates(*reader.next(40000)) == first));

  put(las, 179, -1.0);
  write_file(folder / "reversed.las", las);
  CHECK(!CloudReader(context, folder / "reversed.las").stated_bounds());
}

TEST_CASE_METHOD(Files, "a file with no points gives one empty batch") {
  written(cloud_of({}), "in.ply");
  CloudReader reader(context, folder / "in.ply");
  CHECK(!reader.measure_bounds());
  CHECK(reader.next()->size() == 0);
  CHECK(!reader.next());
  CloudWriter(reader, folder / "out.las").finish();
  CHECK(Cloud::read(context, folder / "out.las").size() == 0);
}

TEST_CASE_METHOD(Files, "a writer leaves nothing unless it gets every batch, in order and alike") {
  written(long_cloud(), "in.las");
  CloudReader reader(context, folder / "in.las");
  const Cloud first = *reader.next(1);
  Cloud second = *reader.next(1);
  const auto check_wrong = [&](const std::string& part, const auto& call) {
    CloudWriter writer(reader, folder / "out.las");
    writer.write(first);
    check_error(ErrorCode::invalid_argument, {part}, [&] { call(writer); });
    check_error(ErrorCode::invalid_argument, {"out.las"}, [&] { writer.finish(); });
  };
  check_wrong("point 16384 comes next", [&](CloudWriter& writer) { writer.write(first); });
  check_wrong("its own reader", [&](CloudWriter& writer) { writer.write(cloud_of({1, 2, 3})); });
  check_wrong("16384 of its 70001", [&](CloudWriter& writer) { writer.finish(); });
  label(second, 0);
  check_wrong("same fields", [&](CloudWriter& writer) { writer.write(second); });
  CHECK(file_count() == 1);
}

TEST_CASE_METHOD(Files, "a new field follows a LAS file's extra bytes, described or not") {
  LasFile las{
      .point_format = 1, .extra_bytes = 5, .vlrs = {vlr("LASF_Spec", 4, extra_bytes_entry(3, "old"))}};
  put(las.add(1), 28, uint16_t{7}, 'a', 'b', 'c');
  Cloud cloud = read(las);
  cloud.set_field("confidence", {0.75}, FieldType::float32, "Of the class");
  cloud.set_field("Intensity", {900});
  cloud.set_field("old", {8});
  const std::string output = written(cloud, "out.las");
  put(las.records[0], 12, uint16_t{900});
  put(las.records[0], 28, uint16_t{8});
  CHECK(output.ends_with("Of the class" + std::string(20, '\0') + las.records[0] + packed(0.75F)));
  CHECK(read("back.las", output).field("confidence") == Values{0.75});
  cloud.set_field("intensity", {0.5});
  check_unwritable(cloud, "bad.las", {"\"intensity\"", "0.5", "point 0"});
}

TEST_CASE_METHOD(Files, "wide records shorten a batch, unless every point is asked for") {
  constexpr int count = 70'000;
  constexpr int record_bytes = 4096;
  LasFile las{.extra_bytes = record_bytes - 20};
  std::string header = las.bytes();
  put(header, 107, count);
  const auto path = folder / "wide.las";
  write_file(path, header);
  std::filesystem::resize_file(path, header.size() + size_t{count} * record_bytes);
  CloudReader reader(context, path);
  CHECK(reader.next().value().size() <= (256 << 20) / record_bytes);
  reader.rewind();
  CHECK(reader.next(INT32_MAX).value().size() == count);
}

TEST_CASE_METHOD(Files, "a program makes a cloud with any fields") {
  Cloud cloud = cloud_of({0.25, 0, 0, 0.5, 0, 0});
  cloud.set_field("time", {1e9 + 0.125, 2});
  cloud.set_field("intensity", {10, 20}, FieldType::uint8);
  cloud.set_field("Classification", {3, 3});
  for (const char* name : {"out.las", "out.ply"}) {
    const Cloud back = through(cloud.subsample(context, 1), name);
    CHECK(back.field("time") == Values{1e9 + 0.125});
    CHECK(back.field("intensity") == Values{15});
    CHECK(back.field("classification") == Values{3});
  }
  const auto check_wrong = [&](const std::string& part, const std::string& name, const Values& values) {
    check_error(ErrorCode::invalid_argument, {part},
                [&] { cloud.set_field(name, values, FieldType::uint8); });
  };
  check_wrong("256", "a", {1, 256});
  check_wrong("1 values of a for 2 points", "a", {1});
  check_wrong("coordinate", "Z", {1, 2});
  check_wrong("\"a b\"", "a b", {1, 2});
}

}  // namespace kpconv::test
