#include <algorithm>
#include <cfloat>
#include <map>

#include "properties/cases.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

struct FieldValues {
  FieldType type;
  std::vector<double> values;
};

double random_value(Dice& dice, FieldType type) {
  const double share = dice.one_in(4) ? dice.from(0, 1) : dice.uniform();
  if (type == FieldType::uint8) return std::round(share * 255);
  if (type == FieldType::uint16) return std::round(share * 65535);
  if (type == FieldType::int32) return std::round(share * UINT32_MAX) + INT32_MIN;
  const double value = dice.one_in(10) ? dice.among<double>({NAN, -INFINITY, FLT_MAX, FLT_TRUE_MIN, -0.0})
                                       : std::ldexp(2 * share - 1, dice.from(-40, 40));
  return type == FieldType::float32 ? static_cast<float>(value) : value;
}

/// What a program might write: millimetres or any doubles, on the map or not, with fields of every type.
struct Content {
  Content(Dice& dice, bool finite) {
    points.resize(dice.one_in(20) ? dice.from(16384, 52000) : dice.among({0, 1, 2, 7, 300}), 3);
    const double reach = dice.among({0.0, 1.0, 900.0});
    const double offset = dice.among({0.0, -3e4, 5e6});
    const bool rounded = dice.one_in(2);
    for (double& value : std::span(points.data(), points.size())) {
      value = offset + reach * (2 * dice.uniform() - 1);
      if (rounded) value = std::round(value * 1000) / 1000;
      if (!finite && dice.one_in(50)) value = NAN;
    }
    for (int count = dice.from(0, 5); count > 0; --count) {
      // Many of these mean something to one format or another.
      const std::string name = dice.among<std::string>(
          {"class_confidence", "Amplitude", "a-name.of_just_thirty-two_bytes_", "gps_time", "user_data",
           "normal_0", "height", "lat", "n", "2", "-", "nan", "vertex", "end_header"});
      FieldValues& field = fields[name] = {static_cast<FieldType>(dice.below(5))};
      for (int64_t row = 0; row < points.rows(); ++row)
        field.values.push_back(random_value(dice, field.type));
    }
    if (dice.one_in(2)) return;
    FieldValues& classes = fields["classification"] = {FieldType::int32};
    for (int64_t row = 0; row < points.rows(); ++row) classes.values.push_back(dice.from(0, 255));
  }

  Cloud cloud() const {
    Cloud made(view(points));
    for (const auto& [name, field] : fields) made.set_field(name, field.values, field.type);
    return made;
  }

  Doubles points;
  std::map<std::string, FieldValues> fields;
};

bool is_las(const std::string& extension) { return extension == ".las" || extension == ".laz"; }

std::string some_extension(Dice& dice) {
  const std::string extension = dice.among({".las", ".laz", ".ply", ".pcd", ".xyz", ".txt", ".csv", ".pts"});
  return extension == ".laz" && !KPCONV_HAS_LAZ ? ".las" : extension;
}

/// How far a format may move a point.
double play_of(const std::string& extension) {
  return is_las(extension) ? 1e-6 : extension == ".pcd" ? 5e-5 : 0;
}

void check_values(const double* found, const double* expected, int64_t count, double play) {
  for (int64_t i = 0; i < count; ++i) {
    if (found[i] == expected[i] || std::abs(found[i] - expected[i]) <= play ||
        (std::isnan(found[i]) && std::isnan(expected[i])))
      continue;
    FAIL("value " << i << " is " << found[i] << ", not " << expected[i]);
  }
}

/// Writes and reads, and keeps the warnings.
class Trip {
 public:
  Cloud through(const Cloud& cloud, const std::string& name) {
    cloud.write(context_, folder_ / name);
    return Cloud::read(context_, folder_ / name);
  }

  std::string bytes(const std::string& name) const { return read_file(folder_ / name); }

  /// A field may be absent or renamed only if a warning names it.
  void check_holds(const Cloud& cloud, const Content& content, double play) const {
    CAPTURE(warnings_, cloud.field_names());
    REQUIRE(cloud.size() == content.points.rows());
    check_values(cloud.points().data, content.points.data(), content.points.size(), play);
    for (const auto& [name, field] : content.fields) {
      CAPTURE(name);
      if (warned_of(name)) continue;
      std::vector<double> found = cloud.field(name);
      // Text has the shortest decimals that give a float back.
      for (double& value : found)
        value = field.type == FieldType::float32 ? static_cast<float>(value) : value;
      check_values(found.data(), field.values.data(), cloud.size(), 0);
    }
  }

 private:
  /// In quotes, or in a list.
  bool warned_of(const std::string& name) const {
    return std::ranges::any_of(
        std::array{'"' + name + '"', ' ' + name + ',', ' ' + name + '\n'},
        [&](const std::string& text) { return warnings_.find(text) != std::string::npos; });
  }

  TemporaryFolder folder_;
  std::string warnings_;
  Context context_{ContextOptions{
      .device = "cpu", .on_warning = [this](const std::string& text) { warnings_ += text + "\n"; }}};
};

}  // namespace

TEST_CASE(
    "a cloud comes back from one format and then another, and a file from its own with the same bytes") {
  for_each_seed(100, [](Dice& dice) {
    const std::string first = some_extension(dice);
    const std::string second = some_extension(dice);
    CAPTURE(first, second);
    const Content content(dice, is_las(first) || is_las(second) || dice.one_in(2));
    Trip trip;
    const Cloud once = trip.through(content.cloud(), "once" + first);
    trip.check_holds(once, content, play_of(first));
    trip.through(once, "again" + first);
    CHECK((trip.bytes("again" + first) == trip.bytes("once" + first)));
    trip.check_holds(trip.through(once, "converted" + second), content, play_of(first) + play_of(second));
  });
}

TEST_CASE("a scan of floats comes back from KITTI with its labels") {
  for_each_seed(20, [](Dice& dice) {
    Content content(dice, false);
    content.points = content.points.cast<float>().cast<double>();
    content.fields = {{"intensity", {FieldType::float32}},
                      {"classification", {FieldType::uint16}},
                      {"instance", {FieldType::uint16}}};
    for (auto& [name, field] : content.fields) {
      for (int64_t row = 0; row < content.points.rows(); ++row)
        field.values.push_back(random_value(dice, field.type));
    }
    Trip trip;
    trip.check_holds(trip.through(content.cloud(), "scan.bin"), content, 0);
  });
}

}  // namespace kpconv::test
