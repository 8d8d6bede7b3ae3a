#include <clocale>
#include <cmath>
#include <locale>

#include "io/fixtures.hpp"

namespace kpconv::test {
namespace {

const std::string xyz = "property float x\nproperty float y\nproperty float z\n";

std::string ply(const std::string& encoding, const std::string& declarations, const std::string& body) {
  return "ply\nformat " + encoding + " 1.0\n" + declarations + "end_header\n" + body;
}

std::string text_ply(int count, const std::string& more_properties, const std::string& body) {
  return ply("ascii", "element vertex " + std::to_string(count) + "\n" + xyz + more_properties, body);
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

template <class... T>
std::string big_endian(T... values) {
  const auto reversed = [](const std::string& bytes) { return std::string(bytes.rbegin(), bytes.rend()); };
  return (reversed(packed(values)) + ...);
}

}  // namespace

TEST_CASE_METHOD(Files, "binary PLY with a CRLF header and its coordinates backwards") {
  const std::string header =
      ply("binary_little_endian",
          "obj_info a scan\nelement vertex 1\nproperty double z\nproperty double y\nproperty double x\n", "");
  const Cloud cloud = read("in.ply", replaced(header, "\n", "\r\n") + packed(3.0, 2.0, 1.5));
  CHECK(coordinates(cloud) == Values{1.5, 2, 3});
  CHECK(cloud.field_names().empty());
}

TEST_CASE_METHOD(Files, "big-endian PLY with every type, a list and faces first gains only its labels") {
  const std::string before =
      "comment kept\nelement face 1\nproperty list ushort int corners\nelement vertex 1\nproperty char a\n"
      "property uint8 b\nproperty short X\nproperty list uchar float c\nproperty ushort d\nproperty int32 Y\n"
      "property uint e\nproperty float64 Z\nproperty float f\n";
  const std::string body =
      big_endian(std::uint16_t{2}, 7, 8, std::int8_t{-1}, std::uint8_t{200}, std::int16_t{-300},
                 std::uint8_t{1}, 9.0F, std::uint16_t{60000}, -70000, 4000000000U, 0.1, 0.5F);
  Cloud cloud = read("in.ply", ply("binary_big_endian", before, body));
  CHECK(coordinates(cloud) == Values{-300, -70000, 0.1});
  Values values;
  for (const std::string& name : cloud.field_names()) values.push_back(cloud.field(name)[0]);
  CHECK(values == Values{-1, 200, 60000, 4000000000, 0.5});
  cloud.set_classification({-2});
  CHECK(written(cloud, "out.ply") ==
        ply("binary_big_endian", before + "property int classification\n", body + big_endian(-2)));
}

TEST_CASE_METHOD(Files, "labels replace an unsigned classification, and the rest of the text stays") {
  const std::string faces = "property float w\nelement face 1\nproperty list uchar int corners\n";
  Cloud cloud = read("in.ply", text_ply(2, "property uchar Classification\n" + faces,
                                        "1.50 2 3  7\t1e0 \n\n4 5 6 8 2\n2 0 1"));
  CHECK(cloud.field("classification") == Values{7, 8});
  cloud.set_classification({-1, 300});
  CHECK(written(cloud, "out.ply") ==
        text_ply(2, "property int classification\n" + faces, "1.50 2 3  -1\t1e0 \n\n4 5 6 300 2\n2 0 1"));
}

TEST_CASE_METHOD(Files, "ASCII PLY reads the same however it was saved") {
  const std::string clean = text_ply(2, "property uchar red\n", "5000000.05 2 3 255\n-4 0.5 6 0\n");
  for (const std::string& text :
       {clean, replaced(clean, "\n", "\r\n"), replaced(clean, "\n", "\r"), replaced(clean, "\n", " \n\n"),
        replaced(clean, " ", "\t "), "\xEF\xBB\xBF" + clean, clean.substr(0, clean.size() - 1),
        replaced(clean, " 3 255", " +3E0 255.0"), replaced(clean, "property float", "PROPERTY FLOAT")}) {
    INFO(text);
    Cloud cloud = read("in.ply", text);
    cloud.set_classification({1, 2});
    const Cloud back = through(cloud, "out.ply");
    CHECK(coordinates(back) == Values{5000000.05, 2, 3, -4, 0.5, 6});
    CHECK(back.field("red") == Values{255, 0});
    CHECK(back.field("classification") == Values{1, 2});
  }
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(Files, "a long ASCII PLY keeps its order") {
  constexpr int count = 150000;
  std::string body;
  std::string labelled;
  std::vector<std::int32_t> codes;
  for (int i = 0; i < count; ++i) {
    body += std::to_string(i) + " 0 0\n";
    labelled += std::to_string(i) + " 0 0 " + std::to_string(-i) + "\n";
    codes.push_back(-i);
  }
  Cloud cloud = read("in.ply", text_ply(count, "", body));
  CHECK(cloud.points()(count - 1, 0) == count - 1);
  cloud.set_classification(codes);
  CHECK((written(cloud, "out.ply") == text_ply(count, "property int classification\n", labelled)));
}

TEST_CASE_METHOD(Files, "a French locale changes no text that is read or written") {
  struct French : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    char do_thousands_sep() const override { return ' '; }
    std::string do_grouping() const override { return "\3"; }
  };
  const std::string input = text_ply(1, "", "1.5 2 3\n");
  const std::string expected = text_ply(1, "property int classification\n", "1.5 2 3 1000\n");
  std::locale::global(std::locale(std::locale::classic(), new French));
  // C's locale is separate, and can be French only where that is installed.
  std::setlocale(LC_ALL, "fr_FR.UTF-8");
  Cloud cloud = read("in.ply", input);
  cloud.set_classification({1000});
  const std::string output = written(cloud, "out.ply");
  const std::string many = written(cloud_of(Values(3000)), "many.ply");
  const std::string table = written(cloud, "out.csv");
  std::locale::global(std::locale::classic());
  CHECK(table == "x,y,z,classification\n1.5,2,3,1000\n");
  CHECK(cloud.points()(0, 0) == 1.5);
  CHECK(output == expected);
  CHECK(contains(many, "element vertex 1000\n"));
}

TEST_CASE_METHOD(Files, "subsampling PLY keeps comments and names the faces that it drops") {
  const std::string declarations =
      "comment kept\nelement vertex 4\n" + xyz +
      "property uchar red\nproperty int id\nelement face 1\nproperty list uchar int corners\n";
  Cloud cloud = read(
      "in.ply", ply("ascii", declarations, "nan 0 0 0 1\n0.25 0 0 10 2\n0.5 0 0 20 3\n0.75 0 0 60 4\n1 0\n"));
  CHECK(std::isnan(cloud.points()(0, 0)));
  cloud.set_classification({1, 9, 4, 4});
  const std::string output = written(cloud.subsample(context, 1), "out.ply");
  CHECK(contains(warnings, "\"face\""));
  CHECK(output == ply("binary_little_endian",
                      "comment kept\nelement vertex 1\n" + replaced(xyz, "float", "double") +
                          "property uchar red\nproperty int id\nproperty int classification\n",
                      packed(0.5, 0.0, 0.0, std::uint8_t{30}, 2, 4)));
}

TEST_CASE_METHOD(Files, "floating-point colours run to 1 unless they are larger") {
  CHECK(read("in.ply", text_ply(1, "property float red\n", "0 0 0 0.5")).color_range() == 1);
  CHECK(read("in.ply", text_ply(1, "property float red\n", "0 0 0 128")).color_range() == 255);
  CHECK(read("in.ply", text_ply(1, "property uchar red\n", "0 0 0 1")).color_range() == 255);
}

TEST_CASE_METHOD(Files, "binary PLY that is cut anywhere is refused") {
  const std::string whole =
      ply("binary_little_endian",
          "element vertex 2\n" + xyz + "element face 1\nproperty list uchar int corners\n",
          packed(1.0F, 2.0F, 3.0F, 4.0F, 5.0F, 6.0F, std::uint8_t{2}, 0, 1));
  for (std::size_t size = 3; size < whole.size(); ++size)
    check_refused("in.ply", whole.substr(0, size), {"in.ply"});
  check_refused("in.ply", whole.substr(0, whole.size() - 10), {"says 2 points", "holds 1"});
}

TEST_CASE_METHOD(Files, "faulty PLY is refused with the cause") {
  check_refused("in.ply", text_ply(3, "", "1 2 3\n4 5 6\n"), {"says 3 points", "holds 2"});
  check_refused("in.ply", text_ply(2, "", "1 2 3\n4 5\n"), {"too few", "line 9"});
  check_refused("in.ply", text_ply(2, "", "1 2 3 4\n5 6 7\n"), {"too many", "line 8"});
  check_refused("in.ply", text_ply(1, "", "1,5 2 3\n"), {"\"1,5\"", "line 8", "decimal point"});
  check_refused("in.ply", text_ply(1, "property uchar red\n", "1 2 3 256\n"),
                {"\"256\"", "uchar", "\"red\""});
  check_refused("in.ply", text_ply(1, "property list int int a\n", "1 2 3 -1\n"), {"line 9"});
  check_refused("in.ply", text_ply(1, "property half a\n", "1 2 3 4\n"), {"line 7", "property half a"});
  check_refused("in.ply", text_ply(-1, "", ""), {"element vertex -1"});
  check_refused("in.ply", ply("ascii", "element vertex 0\nproperty float x\n", ""),
                {"no vertex property \"y\""});
  check_refused("in.ply", ply("ascii", "", ""), {"no \"vertex\" element"});
  check_refused("in.ply", ply("binary_little_endian", "element vertex 1000000000000\n" + xyz, ""),
                {"1000000000000 points", "holds 0"});
}

TEST_CASE_METHOD(Files, "PLY with more than its header counts gets a warning") {
  CHECK(read("in.ply", text_ply(1, "", "1 2 3\n4 5 6\n")).size() == 1);
  CHECK(contains(warnings, "6 bytes more"));
}

}  // namespace kpconv::test
