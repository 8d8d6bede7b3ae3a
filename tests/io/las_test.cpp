#include "io/fixtures.hpp"

namespace kpconv::test {

using std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t;

TEST_CASE_METHOD(Files, "relabelling LAS keeps the flags in the class byte") {
  LasFile las{.point_format = 3};
  las.add(1)[15] = '\x81';
  las.add(2)[15] = '\x47';
  Cloud cloud = read(las);
  CHECK(cloud.field("classification") == Values{1, 7});
  CHECK(cloud.field("withheld") == Values{1, 0});
  cloud.set_classification({6, -1});
  CHECK(cloud.field("classification") == Values{6, 7});
  las.records[0][15] = '\x86';
  CHECK(written(cloud, "out.las") == las.bytes());
}

TEST_CASE_METHOD(Files, "a code that the point format cannot hold is refused before any work") {
  LasFile las{.point_format = 3};
  las.add(1);
  Cloud cloud = read(las);
  cloud.check_writable(folder / "out.las", {2, 31, -1});
  cloud.check_writable(folder / "out.ply", {32});
  check_error(ErrorCode::unsupported, {"code 32", "0 to 31"}, [&] {
    cloud.check_writable(folder / "out.las", {2, 32});
  });
  CHECK(file_count() == 1);
  cloud.set_classification({32});
  check_unwritable(cloud, "out.las", {"code 32", "point format 3"});
  CHECK(through(cloud, "out.ply").field("classification") == Values{32});

  las = {.minor_version = 4, .point_format = 6};
  las.add(1);
  cloud = read(las);
  cloud.set_classification({255});
  CHECK(through(cloud, "out.las").field("classification") == Values{255});
  for (const int code : {256, -2}) {
    cloud.set_classification({code});
    check_unwritable(cloud, "bad.las", {"code " + std::to_string(code), "0 to 255"});
  }
}

TEST_CASE_METHOD(Files, "in every version and point format, only the class changes") {
  constexpr std::array last_formats{1, 1, 3, 5, 10};
  for (int minor = 0; minor <= 4; ++minor) {
    for (int format = 0; format <= last_formats[minor]; ++format) {
      INFO("LAS 1." << minor << ", point format " << format);
      LasFile las{.minor_version = minor, .point_format = format, .extra_bytes = 3, .offset = 500000};
      las.vlrs = {vlr("LASF_Projection", 2112, R"(PROJCS["x",UNIT["metre",1]])"), vlr("unknown", 7, "kept")};
      las.padding = "\xDD\xCC";
      if (minor == 4) las.evlrs = {evlr("unknown", 8, "kept too")};
      las.add(123457);
      las.add_random(20);
      Cloud cloud = read("in.las", las.bytes() + "tail");
      CHECK(cloud.points()(0, 0) == 123457 * 0.001 + 500000);
      cloud.set_classification(std::vector<std::int32_t>(21, 9));
      for (std::string& record : las.records) {
        if (format < 6) record[15] = static_cast<char>((record[15] & 0xE0) | 9);
        if (format >= 6) record[16] = 9;
      }
      CHECK((written(cloud, "out.las") == las.bytes() + "tail"));
    }
  }
}

TEST_CASE_METHOD(Files, "LAS fields are where the standard puts them") {
  const auto check_fields = [](const Cloud& cloud,
                               std::initializer_list<std::pair<std::string, double>> expected) {
    CHECK(cloud.field_names().size() == expected.size());
    for (const auto& [name, value] : expected) {
      INFO(name);
      CHECK(cloud.field(name) == Values{value});
    }
  };
  LasFile old{.point_format = 3};
  put(old.add(0), 12, uint16_t{900}, uint8_t{0b10'011'010}, uint8_t{0b001'01001}, std::int8_t{-20},
      uint8_t{7}, uint16_t{44}, 1.5, uint16_t{1}, uint16_t{2}, uint16_t{3});
  // clang-format off
  check_fields(read(old), {
      {"intensity", 900}, {"return_number", 2}, {"number_of_returns", 3}, {"scan_direction_flag", 0},
      {"edge_of_flight_line", 1}, {"classification", 9}, {"synthetic", 1}, {"key_point", 0}, {"withheld", 0},
      {"scan_angle_rank", -20}, {"user_data", 7}, {"point_source_id", 44}, {"gps_time", 1.5}, {"red", 1},
      {"green", 2}, {"blue", 3}});
  // clang-format on

  LasFile recent{.minor_version = 4, .point_format = 10};
  put(recent.add(0), 12, uint16_t{900}, uint8_t{0xC9}, uint8_t{0b0'1'10'0100}, uint8_t{200}, uint8_t{7},
      std::int16_t{-3000}, uint16_t{44}, 1.5, uint16_t{1}, uint16_t{2}, uint16_t{3}, uint16_t{4}, uint8_t{5},
      uint64_t{6}, uint32_t{8}, 0.5F, 0.25F, 2.0F, 3.0F);
  // clang-format off
  check_fields(read(recent), {
      {"intensity", 900}, {"return_number", 9}, {"number_of_returns", 12}, {"synthetic", 0}, {"key_point", 0},
      {"withheld", 1}, {"overlap", 0}, {"scanner_channel", 2}, {"scan_direction_flag", 1},
      {"edge_of_flight_line", 0}, {"classification", 200}, {"user_data", 7}, {"scan_angle", -3000},
      {"point_source_id", 44}, {"gps_time", 1.5}, {"red", 1}, {"green", 2}, {"blue", 3}, {"nir", 4},
      {"wavepacket_index", 5}, {"wavepacket_offset", 6}, {"wavepacket_size", 8},
      {"return_point_wave_location", 0.5}, {"x_t", 0.25}, {"y_t", 2}, {"z_t", 3}});
  // clang-format on
}

TEST_CASE_METHOD(Files, "described extra bytes are fields") {
  std::string opaque = extra_bytes_entry(0, "opaque");
  opaque[3] = 1;
  std::string height = extra_bytes_entry(4, "Height");
  height[3] = 8 | 16;
  put(height, 112, 0.5);
  put(height, 136, 100.0);
  LasFile las{.extra_bytes = 7};
  las.vlrs = {vlr("LASF_Spec", 4, opaque + height + extra_bytes_entry(12, "pair")),
              vlr("LASF_Spec", 4, extra_bytes_entry(1, "Intensity") + extra_bytes_entry(10, "too_long"))};
  put(las.add(0), 20, uint8_t{9}, std::int16_t{-3}, std::int8_t{-1}, std::int8_t{2}, uint8_t{77});
  const Cloud cloud = read(las);
  CHECK(cloud.field("HEIGHT") == Values{98.5});
  CHECK(cloud.field("pair_0") == Values{-1});
  CHECK(cloud.field("pair_1") == Values{2});
  CHECK(cloud.field("Intensity") == Values{77});
  CHECK(cloud.field("intensity") == Values{0});
  CHECK(!cloud.has_field("opaque"));
  CHECK(!cloud.has_field("too_long"));
}

TEST_CASE_METHOD(Files, "LAS records are read at the stated offset and stride") {
  LasFile las{.point_format = 1, .extra_bytes = 4, .scale = 1, .padding = "??"};
  las.add(1, 2, 3).replace(28, 4, "abcd");
  las.add(4, 5, 6).replace(28, 4, "efgh");
  const Cloud cloud = read(las);
  CHECK(coordinates(cloud) == Values{1, 2, 3, 4, 5, 6});
  CHECK(written(cloud, "out.las") == las.bytes());
}

TEST_CASE_METHOD(Files, "the 64-bit count serves when the legacy count is 0") {
  LasFile las{.minor_version = 4, .point_format = 6};
  las.add_random(3);
  REQUIRE(number_at<uint32_t>(las.bytes(), 107) == 0);
  CHECK(read(las).size() == 3);
}

TEST_CASE_METHOD(Files, "a LAS header that miscounts its points") {
  LasFile las{.minor_version = 4, .point_format = 1};
  las.add_random(9);
  // Extended records must not pass for points.
  if (GENERATE(false, true)) las.evlrs = {evlr("unknown", 1, "more than a record")};
  std::string bytes = las.bytes();
  put(bytes, 107, uint32_t{10});
  check_refused("in.las", bytes, {"in.las", "says 10 points", "holds 9"});
  put(bytes, 107, uint32_t{8});
  CHECK(read("in.las", bytes).size() == 8);
  CHECK(contains(warnings, "room for 9 points"));
}

TEST_CASE_METHOD(Files, "colour depth is decided once for a file") {
  const auto range_of = [&](std::initializer_list<uint16_t> reds) {
    LasFile las{.point_format = 2};
    for (const uint16_t red : reds) put(las.add(0), 20, red);
    return read(las).color_range();
  };
  CHECK(range_of({255, 51}) == 255);
  CHECK(range_of({1, 0}) == 255);
  CHECK(range_of({200, 65535, 13107}) == 65535);
}

TEST_CASE_METHOD(Files, "subsampling LAS updates the header and follows each field's rule") {
  LasFile las{.minor_version = 4, .point_format = 2, .vlrs = {vlr("unknown", 1, "kept")}};
  const auto add = [&](int x, uint16_t intensity, uint8_t return_number, uint8_t code, uint16_t red) {
    std::string& record = las.add(x, 250, -500);
    put(record, 12, intensity, return_number, code);
    put(record, 20, red);
  };
  add(103500, 5, 1, 2, 9);
  add(100250, 10, 2, 6, 100);
  add(100750, 20, 1, 5, 300);
  const Cloud sparse = read(las).subsample(context, 1);
  const std::string output = written(sparse, "out.las");
  const Cloud back = read("back.las", output);
  CHECK(coordinates(back) == Values{100.5, 0.25, -0.5, 103.5, 0.25, -0.5});
  CHECK(coordinates(back) == coordinates(sparse));
  CHECK(back.field("intensity") == Values{15, 5});
  CHECK(back.field("red") == Values{200, 9});
  CHECK(back.field("classification") == Values{5, 2});
  CHECK(back.field("return_number") == Values{2, 1});
  CHECK(output.substr(107, 24) == packed(2, 1, 1, 0, 0, 0));
  CHECK(output.substr(179, 48) == packed(103.5, 100.5, 0.25, 0.25, -0.5, -0.5));
  CHECK(output.substr(247, 32) == packed(uint64_t{2}, uint64_t{1}, uint64_t{1}, uint64_t{0}));
  CHECK(contains(output, las.vlrs[0]));
}

TEST_CASE_METHOD(Files, "waveforms and extended records are found again after the points shrink") {
  LasFile las{.minor_version = 4, .point_format = 9, .encoding = 2};
  las.evlrs = {evlr("LAStools", 30, "a stale index"), evlr("unknown", 1, "kept"),
               evlr("LASF_Spec", 65535, "waves")};
  las.add(1);
  las.add(3);
  std::string bytes = las.bytes();
  put<uint64_t>(bytes, 227, bytes.size() - las.evlrs[2].size());
  const std::string output = written(read("in.las", bytes).subsample(context, 1), "out.las");
  CHECK(number_at<uint32_t>(output, 107) == 0);
  CHECK(number_at<uint64_t>(output, 247) == 1);
  CHECK(output.substr(number_at<uint64_t>(output, 227)) == las.evlrs[2]);
  CHECK(output.substr(number_at<uint64_t>(output, 235)) == las.evlrs[1] + las.evlrs[2]);
  CHECK(number_at<uint32_t>(output, 243) == 2);
}

TEST_CASE_METHOD(Files, "LAS that is cut anywhere is refused") {
  LasFile las{
      .minor_version = 4, .point_format = 6, .vlrs = {vlr("a", 1, "b")}, .evlrs = {evlr("c", 2, "d")}};
  las.add_random(2);
  const std::string whole = las.bytes();
  for (std::size_t size = 4; size < whole.size(); ++size)
    check_refused("in.las", whole.substr(0, size), {"cut short"});
}

TEST_CASE_METHOD(Files, "a damaged LAS header is refused with the cause") {
  LasFile las{.minor_version = 4, .point_format = 6};
  las.add_random(2);
  const auto with = [&](std::size_t position, auto value) {
    std::string bytes = las.bytes();
    put(bytes, position, value);
    return bytes;
  };
  check_refused("in.las", with(25, uint8_t{9}), {"LAS 1.9"}, ErrorCode::unsupported);
  check_refused("in.las", with(94, uint16_t{227}), {"header of 227 bytes"});
  check_refused("in.las", with(100, ~uint32_t{0}), {"4294967295 variable-length records"});
  check_refused("in.las", with(104, uint8_t{11}), {"point format 11"});
  check_refused("in.las", with(105, uint16_t{0}), {"0 bytes", "needs 30"});
  check_refused("in.las", with(139, 0.0), {"y has the scale 0"});
  check_refused("in.las", with(243, uint32_t{1}), {"extended records start at byte 0"});
  check_refused("in.las", with(247, ~uint64_t{0}), {"18446744073709551615 points", "holds 2"});
}

}  // namespace kpconv::test
