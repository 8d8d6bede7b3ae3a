#include <cmath>

#include "io/fixtures.hpp"

namespace kpconv::test {

TEST_CASE_METHOD(Files, "text reads the same however it was saved") {
  const std::string text = GENERATE(
      as<std::string>(), "x,y,z,class\n5000.25,-2,0.5,2\n4,5,6,6\n",
      "\xEF\xBB\xBFX, Y, Z, Class\r\n5000.25, -2, 0.5, 2\r\n4, 5, 6, 6",
      "x\ty\tz\tclass\r5.00025E+03\t-2\t.5\t2\r+4\t5\t6\t6\r",
      "  x   y   z class\n\n 5000.25  -2 \t0.5 2 # a remark\n# a comment\n4 5 6 6  \n\n",
      "x;y;z;class\n5000,25;-2;0,5;2\n;;;\n4;5;6;6\n", "x y z class\n5000,25 -2 0,5 2\n4 5 6 6\n",
      "sep=;\nx;y;z;class;\n5.000,25;-2;0,5;2;\n4;5;6;6;\n",
      "\"x\",\"y\",\"z\",\"class\"\n\"5,000.25\",\"-2\",\"0.5\",\"2\"\n\"4\",\"5\",\"6\",\"6\"\n",
      "x,y,z,class\n\"5 000,25\",\xE2\x88\x92"
      "2,\"0,5\",2\n4,5,6,6\n",
      "Survey of 2024,,,\n,,,\nClass|Northing|Easting|Elevation\n-|m|m|m\n2|-2|5000.25|0.5\n6|5|4|6\n",
      "X (m) Y (m) Z (m) class\n5000.25 -2 0.5 2\n4 5 6 6\n",
      "//X,Y,Z,Classification\n2\n5000.25,-2,0.5,2\n4,5,6,6\n", "# x y z class\n5000.25,-2,0.5,2\n4,5,6,6\n",
      "x,y,z,class\n5000.25,-2,0.5,2\nx,y,z,class\n4,5,6,6\n");
  INFO(text);
  Cloud cloud = read("in.txt", text);
  CHECK(cloud.field("classification") == Values{2, 6});
  CHECK(written(cloud, "same.txt") == text);
  cloud.set_classification({-1, 17});
  cloud.set_field("confidence", {0.125, 1}, FieldType::float32);
  for (const char* name : {"out.txt", "out.csv", "out.xyz", "out.pts"}) {
    const Cloud back = through(cloud, name);
    INFO(read_file(folder / name));
    CHECK(coordinates(back) == Values{5000.25, -2, 0.5, 4, 5, 6});
    CHECK(back.field("classification") == Values{-1, 17});
    CHECK(back.field("confidence") == Values{0.125, 1});
  }
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(Files, "words in a text file stay as they are") {
  Cloud cloud = read("in.csv", "id,x,y,z,note,depth\nP1,1.50,2,3,\"caf\xE9, \"\"old\"\"\",\n007,4,5,6,,8\n");
  CHECK(cloud.field_names() == std::vector<std::string>{"depth"});
  CHECK(std::isnan(cloud.field("depth")[0]));
  cloud.set_classification({2, 6});
  CHECK(written(cloud, "out.csv") ==
        "id,x,y,z,note,depth,classification\nP1,1.50,2,3,\"caf\xE9, \"\"old\"\"\",,2\n007,4,5,6,,8,6\n");
  written(cloud, "out.ply");
  CHECK(contains(warnings, "the text column \"id\", the text column \"note\""));
}

TEST_CASE_METHOD(Files, "a warning names the first of many columns and counts the rest") {
  std::string header = "x,y,z";
  std::string row = "1.5,2,3";
  for (int column = 1; column <= 500; ++column) {
    header += ",note" + std::to_string(column);
    row += ",word";
  }
  written(read("in.csv", header + "\n" + row + "\n"), "out.ply");
  CHECK(contains(warnings, "\"note40\", and 460 more"));
}

TEST_CASE_METHOD(Files, "columns without a header are named only where their values show what they are") {
  using Names = std::vector<std::string>;
  CHECK(read("in.xyz", "1.5 2 3 255 0 9\n").field_names() == Names{"red", "green", "blue"});
  CHECK(read("in.xyz", "1.5 2 3 0 0.6 -0.8\n").field_names() == Names{"nx", "ny", "nz"});
  Cloud scans = read("in.pts", "1\n1.5 2 3 -9 1 2 3\n1\n4 5 6 7 1 2 3\n");
  CHECK(scans.field("intensity") == Values{-9, 7});
  scans.set_classification({2, 6});
  CHECK(written(scans, "out.pts") ==
        "# x y z intensity red green blue classification\n1\n1.5 2 3 -9 1 2 3 2\n1\n4 5 6 7 1 2 3 6\n");
  CHECK(warnings.empty());
  CHECK(read("in.txt", "1.5 2 3 1 2 3 4\n").has_field("column_7"));
  CHECK(contains(warnings, "--columns"));
}

TEST_CASE_METHOD(Files, "options settle what text leaves open") {
  const auto with = [&](const ReadOptions& options) {
    return coordinates(Cloud::read(context, folder / "in.csv", options));
  };
  check_refused("in.csv", "1,20.5,10.5,3,TREE\n2,21.5,11.5,4,POLE\n", {"first column", "--columns"});
  CHECK(with({.columns = {"_", "y", "x", "z"}}) == Values{10.5, 20.5, 3, 11.5, 21.5, 4});
  check_error(ErrorCode::invalid_argument, {"x, y and z"}, [&] { with({.columns = {"x", "y"}}); });
  check_refused("in.csv", "Hoch;Rechts;Tiefe\n1;2;3\n", {"Hoch", "--columns"});
  CHECK(with({.columns = {"y", "x", "z"}}) == Values{2, 1, 3});
  write_file(folder / "in.csv", "Hoch;Rechts;Tiefe;X;Class\n1;2;3;4;5\n");
  const Cloud further = Cloud::read(context, folder / "in.csv", {.columns = {"y", "x", "z"}});
  CHECK(coordinates(further) == Values{2, 1, 3});
  CHECK(further.field_names() == std::vector<std::string>{"classification"});
  CHECK(further.field("classification") == Values{5});
  check_refused("in.csv", "1,234;2;3\n", {"\"1,234\"", "line 1", "--decimal"});
  CHECK(with({.decimal_mark = ','}) == Values{1.234, 2, 3});
  CHECK(with({.decimal_mark = '.'}) == Values{1234, 2, 3});
  CHECK(coordinates(read("in.csv", "0,234;1,234;3\n")) == Values{0.234, 1.234, 3});
  CHECK(read("in.csv", "lat,lon,h\n50.5,4.5,3\n").units().degrees);
}

TEST_CASE_METHOD(Files, "faulty text is refused with the cause") {
  check_refused("in.xyz", "1 2 3\n\n4 5\n", {"3 columns", "2 in line 3"});
  check_refused("in.xyz", "1 2 oops\n4 5 6\n", {"\"oops\"", "line 1"});
  check_refused("in.csv", "x,y,z\n1.5,,\n4,5,6\n", {"line 2"});
  check_refused("in.csv", "x,y,z\n1,5,2,5,3,5\n", {"line 2", "decimal commas"});
  check_refused("in.csv", "x;y;z\n1.5;2;3\n1,5;2;3\n", {"\"1,5\"", "line 3", "--decimal"});
  check_refused("in.csv", "x,y,z,intensity\n1,2,3,4\n1,2,3,high\n", {"\"high\"", "line 3"});
  check_refused("in.csv", "x,y,z,x\n1,2,3,4\n", {"several columns", "--columns"});
  check_refused("in.csv", "x,y,z\n1,2,3\n#DIV/0!,5,6\n", {"#DIV/0!", "line 3"});
  check_refused("in.pts", "1000000000000\n1 2 3\n", {"says 1000000000000 points", "holds 1"});
  check_refused("in.txt", "Dear reader\n", {"no point in line 1"});
  check_refused("in.txt",
                std::string("\xFF\xFE"
                            "1\0 \0",
                            6),
                {"UTF-16", "UTF-8"});
}

TEST_CASE_METHOD(Files, "text: whole rising x in a PTS file is no point number") {
  Cloud cloud = cloud_of({1, 0.5, 0, 2, 0.25, 0});
  cloud.set_field("intensity", {7, 8});
  CHECK(coordinates(through(cloud, "out.pts")) == coordinates(cloud));
}

TEST_CASE_METHOD(Files, "text: labels come back from under a title or an empty remark") {
  Cloud cloud =
      read("in.txt", GENERATE("North field scan\n1.5 2 3\n", "Scan 7\n1\n1.5 2 3\n", "x y z #\n1.5 2 3 #\n"));
  cloud.set_classification({6});
  CHECK(through(cloud, "out.txt").field("classification") == Values{6});
}

TEST_CASE_METHOD(Files, "text: a comment that mentions the axes hides no header") {
  CHECK(coordinates(read("in.csv", "y,x,z\n# x y z are in metres\n1,2,3\n")) == Values{2, 1, 3});
  // The second has as many words as the labelled file has columns.
  const std::string comment = GENERATE("# x y z are in metres\n", "# x y z metres\n");
  Cloud cloud = read("in.pts", comment + "1\n1.5 2 3\n");
  cloud.set_classification({6});
  CHECK(through(cloud, "out.pts").field("classification") == Values{6});
}

TEST_CASE_METHOD(Files, "text: a name with brackets is taken for no unit and no axis") {
  std::string ply = "ply\nformat ascii 1.0\nelement vertex 1\n";
  for (const std::string name : {"x", "y", "z", "[a]", "(b)", "X(raw)", "range(m)"})
    ply += "property float " + name + "\n";
  const Cloud cloud = read("in.ply", ply + "end_header\n1 2 3 4 5 6 7\n");
  const Cloud back = through(cloud, GENERATE("out.txt", "out.xyz", "out.csv"));
  CHECK(coordinates(back) == Values{1, 2, 3});
  CHECK(back.field("_a]") == Values{4});
  CHECK(back.field("_b)") == Values{5});
  CHECK(back.field("X_raw)") == Values{6});
  CHECK(back.field("range(m)") == Values{7});
}

TEST_CASE_METHOD(Files, "text: names that look like numbers or formulas stay names") {
  const Cloud bands = read("in.csv", "x,y,z,450,550,650,=1+1\n1,2,3,4,5,6,7\n");
  CHECK(coordinates(bands) == Values{1, 2, 3});
  const Cloud back = through(through(bands, "out.ply"), "out.csv");
  CHECK(back.field("550") == Values{5});
  CHECK(back.field("_1+1") == Values{7});
}

}  // namespace kpconv::test
