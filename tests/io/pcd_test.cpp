#include <cmath>

#include "io/fixtures.hpp"

namespace kpconv::test {
namespace {

using std::uint16_t, std::uint32_t;

const std::string xyz = "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n";

std::string pcd(const std::string& fields, std::int64_t width, int height, const std::string& encoding,
                const std::string& data) {
  return "# .PCD v0.7\nVERSION 0.7\n" + fields + "WIDTH " + std::to_string(width) + "\nHEIGHT " +
         std::to_string(height) + "\nVIEWPOINT 0 0 -2 0 1 0 0\nPOINTS " + std::to_string(width * height) +
         "\nDATA " + encoding + "\n" + data;
}

/// Up to 32 bytes as one literal run of LZF.
std::string compressed(const std::string& bytes) {
  return packed<uint32_t, uint32_t, char>(bytes.size() + 1, bytes.size(),
                                          static_cast<char>(bytes.size() - 1)) +
         bytes;
}

}  // namespace

TEST_CASE_METHOD(Files, "a labelled PCD stays organised, with its NaN in place") {
  Cloud cloud = read("in.pcd", pcd(xyz, 2, 2, "ascii", "1 2 3\nnan nan nan\n4.50 5 6\n7 8 9\n"));
  CHECK(cloud.format() == "PCD, ascii, 2 x 2");
  cloud.set_classification({2, -1, 6, 6});
  CHECK(written(cloud, "out.pcd") ==
        pcd("FIELDS x y z classification\nSIZE 4 4 4 4\nTYPE F F F I\nCOUNT 1 1 1 1\n", 2, 2, "ascii",
            "1 2 3 2\nnan nan nan -1\n4.50 5 6 6\n7 8 9 6\n"));
  CHECK(warnings.empty());
  written(cloud, "out.ply");
  CHECK(contains(warnings, "the arrangement in 2 rows, the viewpoint"));
  CHECK(contains(written(cloud.subsample(context, 100), "sparse.pcd"),
                 "WIDTH 1\nHEIGHT 1\nVIEWPOINT 0 0 -2 0 1 0 0\n"));
}

TEST_CASE_METHOD(Files, "padding in binary PCD counts in the stride, and is kept") {
  const auto point = [](float x, uint16_t ring) {
    return packed(x, 2.0F, 3.0F) + "pad." + packed(0.5F, ring) + "0123456789";
  };
  REQUIRE(point(0, 0).size() == 32);
  Cloud cloud = read(
      "in.pcd",
      pcd("FIELDS x y z _ intensity ring _\nSIZE 4 4 4 1 4 2 1\nTYPE F F F U F U U\nCOUNT 1 1 1 4 1 1 10\n",
          2, 1, "binary", point(1, 7) + point(4, 63)));
  CHECK(coordinates(cloud) == Values{1, 2, 3, 4, 2, 3});
  CHECK(cloud.field_names() == std::vector<std::string>{"intensity", "ring"});
  CHECK(cloud.field("ring") == Values{7, 63});
  cloud.set_classification({5, -1});
  CHECK(
      written(cloud, "out.pcd").ends_with("binary\n" + point(1, 7) + packed(5) + point(4, 63) + packed(-1)));
}

TEST_CASE_METHOD(Files, "compressed PCD holds one field after another, without its padding") {
  const std::string fields = "FIELDS x y z _ rgba\nSIZE 4 4 4 1 4\nTYPE F F F U U\nCOUNT 1 1 1 4 1\n";
  const std::string data = compressed(packed(1.0F, 4.0F, 2.0F, 5.0F, 3.0F, 6.0F, 0xFF112233U, 0x80445566U));
  Cloud cloud = read("in.pcd", pcd(fields, 2, 1, "binary_compressed", data));
  cloud.set_classification({1, 2});
  const Cloud back = through(cloud, "out.pcd");
  CHECK(back.format() == "PCD, binary_compressed");
  CHECK(coordinates(back) == Values{1, 2, 3, 4, 5, 6});
  CHECK(back.field("red") == Values{0x11, 0x44});
  CHECK(back.field("blue") == Values{0x33, 0x66});
  CHECK(back.field("alpha") == Values{0xFF, 0x80});
  CHECK(back.field("classification") == Values{1, 2});
  cloud.set_field("red", {9, 8}, FieldType::uint8);
  CHECK(contains(written(cloud, "red.pcd"), packed(3.0F, 0xFF092233U, 1)));
}

TEST_CASE_METHOD(Files, "a new PCD has floats unless the coordinates need doubles") {
  CHECK(contains(written(cloud_of({0.1, 2, 3}), "small.pcd"), "SIZE 4 4 4\n"));
  const Values map{500000.05, 5000000.05, 3};
  CHECK(coordinates(through(cloud_of(map), "map.pcd")) == map);
}

TEST_CASE_METHOD(Files, "faulty PCD is refused with the cause") {
  for (const char* encoding : {"ascii", "binary"})
    check_refused("in.pcd", pcd(xyz, 1000000000000, 1, encoding, "1.0 2.0 3.0\n"),
                  {"says 1000000000000 points", "holds 1"});
  const auto check_compressed = [&](std::int64_t count, const std::string& data, const std::string& part) {
    check_refused("in.pcd", pcd(xyz, count, 1, "binary_compressed", data), {part});
  };
  check_compressed(2, compressed(packed(1.0F, 2.0F, 3.0F)), "says 2 points of 12 bytes");
  check_compressed(300000000, packed(4U, 3600000000U, 0), "4 compressed bytes");
  check_compressed(1, packed(4000000000U, 12U), "cut short");
  check_compressed(1, packed(2U, 12U) + "\xFF\xFF", "damaged");
  check_refused("in.pcd", pcd(xyz, 1, 1, "ascii", "1 2\n"), {"too few", "line 12"});
  check_refused("in.pcd", pcd(xyz, 1, 1, "ascii", "1 2 3 4\n"), {"too many"});
  check_refused("in.pcd", pcd(xyz, 1, 1, "ascii", "1,5 2 3\n"), {"\"1,5\"", "decimal points"});
  check_refused("in.pcd", pcd(xyz, 1, 1, "zip", ""), {"\"zip\""});
  check_refused("in.pcd", pcd("FIELDS x y z\nSIZE 4 4\n", 0, 1, "ascii", ""), {"SIZE", "FIELDS"});
  check_refused("in.pcd", pcd("FIELDS x y z\nSIZE 4 4 2\n", 0, 1, "ascii", ""), {"\"z\"", "size 2"});
  check_refused("in.pcd", pcd("FIELDS x y\n", 0, 1, "binary", ""), {"no field \"z\""});
  check_refused("in.pcd", pcd("FIELDS x y z\nCOUNT 1 1 9999999999\n", 1, 1, "binary", ""), {"65536 values"});
  check_refused("in.pcd", xyz + "WIDTH 2\nHEIGHT 2\nPOINTS 3\nDATA ascii\n", {"3 points", "width of 2"});
  check_refused("in.pcd", xyz, {"no DATA"});
}

}  // namespace kpconv::test
