#include "io/crs.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "io/text.hpp"

namespace kpconv::io {
namespace {

constexpr double foot = 0.3048;
constexpr double survey_foot = 1200.0 / 3937;

std::optional<double> if_length(double metres) {
  return std::isfinite(metres) && metres > 0 ? std::optional(metres) : std::nullopt;
}

/// `KEYWORD[child, ...]`, or a bare or quoted word with no children.
struct Node {
  std::string word;  ///< In lower case.
  std::vector<Node> children;

  bool is(std::initializer_list<std::string_view> keywords) const {
    return !children.empty() && std::find(keywords.begin(), keywords.end(), word) != keywords.end();
  }
};

/// Takes the next word or quoted text, and the blanks round it.
std::string_view take_wkt_word(std::string_view& text) {
  const auto skip_blanks = [&] {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  };
  skip_blanks();
  size_t end = 0;
  for (bool quoted = false; end < text.size(); ++end) {
    if (text[end] == '"') quoted = !quoted;
    if (!quoted && std::string_view("[](), \t\r\n").find(text[end]) != std::string_view::npos) break;
  }
  const std::string_view word = text.substr(0, end);
  text.remove_prefix(end);
  skip_blanks();
  return word;
}

Node parse_wkt(std::string_view& text, int depth = 0) {
  constexpr int deepest = 32;
  Node node{lower_case(take_wkt_word(text))};
  if (depth == deepest || !(text.starts_with('[') || text.starts_with('('))) return node;
  do {
    text.remove_prefix(1);
    node.children.push_back(parse_wkt(text, depth + 1));
  } while (text.starts_with(','));
  if (!text.empty()) text.remove_prefix(1);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return node;
}

/// The length unit that stands directly in a system or an axis.
std::optional<double> own_unit(const Node& node) {
  for (const Node& unit : node.children) {
    if (!unit.is({"unit", "lengthunit"}) || unit.children.size() < 2) continue;
    const std::optional<double> metres = if_length(parse_number(unit.children[1].word).value_or(0));
    // Some writers name a foot and leave its length at 1.
    const auto named = [&](const char* part) {
      return unit.children[0].word.find(part) != std::string::npos;
    };
    if (metres == 1 && (named("foot") || named("feet"))) return named("us") ? survey_foot : foot;
    return metres;
  }
  return std::nullopt;
}

std::optional<double> axis_unit(const Node& system, int axis) {
  for (const Node& child : system.children) {
    if (child.is({"axis"}) && axis-- == 0) return own_unit(child);
  }
  return std::nullopt;
}

bool is_geographic(const Node& system) {
  const auto ellipsoidal = [](const Node& child) {
    return child.is({"cs"}) && child.children[0].word == "ellipsoidal";
  };
  return system.is({"geogcs", "geogcrs", "geographiccrs"}) ||
         std::any_of(system.children.begin(), system.children.end(), ellipsoidal);
}

void collect_units(const Node& system, StatedUnits& stated) {
  const auto first_unit = [&] { return own_unit(system) ? own_unit(system) : axis_unit(system, 0); };
  if (system.is({"vert_cs", "vertcs", "vertcrs", "verticalcrs"})) {
    stated.vertical = first_unit();
    return;
  }
  const bool horizontal =
      system.is({"projcs", "projcrs", "projectedcrs", "geogcs", "geogcrs", "geographiccrs", "geoccs",
                 "geodcrs", "geodeticcrs", "local_cs", "engcrs", "engineeringcrs"});
  if (horizontal && !stated.has_horizontal()) {
    stated.degrees = is_geographic(system);
    if (!stated.degrees) stated.horizontal = first_unit();
    if (!stated.vertical) stated.vertical = axis_unit(system, 2);
  }
  // A vertical system also turns up inside a horizontal one, whose other parts say nothing of the axes.
  if (horizontal || system.is({"compd_cs", "compoundcrs", "boundcrs", "sourcecrs"})) {
    for (const Node& child : system.children) {
      if (!horizontal || child.is({"vert_cs", "vertcs"})) collect_units(child, stated);
    }
  }
}

enum GeoKey {
  model_type = 1024,
  geographic_system = 2048,
  projected_system = 3072,
  linear_unit = 3076,
  linear_unit_size = 3077,
  vertical_system = 4096,
  vertical_unit = 4099,
};

constexpr int projected_model = 1, geographic_model = 2;
constexpr int user_defined = 32767;

std::map<int, double> read_geo_keys(ByteSpan directory, ByteSpan doubles) {
  struct Entry {
    std::uint16_t key, location, count, value;
  };
  constexpr int in_doubles = 34736;
  std::map<int, double> keys;  // An absent key reads as 0, which GeoTIFF calls undefined.
  for (size_t at = sizeof(Entry); at + sizeof(Entry) <= directory.size(); at += sizeof(Entry)) {
    const auto entry = load<Entry>(&directory[at]);
    if (entry.location == 0) keys[entry.key] = entry.value;
    if (entry.location == in_doubles && entry.value < doubles.size() / sizeof(double)) {
      keys[entry.key] = load<double>(&doubles[entry.value * sizeof(double)]);
    }
  }
  return keys;
}

/// By EPSG code.
std::optional<double> length_of_unit(double code) {
  static const std::map<double, double> lengths{{1025, 0.001}, {1033, 0.01},        {9001, 1},
                                                {9002, foot},  {9003, survey_foot}, {9005, 0.3047972654},
                                                {9036, 1000}};
  const auto found = lengths.find(code);
  return found == lengths.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

void StatedUnits::complete_from(const StatedUnits& other) {
  if (!vertical) vertical = other.vertical;
  if (has_horizontal()) return;
  horizontal = other.horizontal;
  degrees = other.degrees;
}

Units StatedUnits::units() const {
  return {horizontal.value_or(1), vertical.value_or(horizontal.value_or(1)), degrees};
}

StatedUnits units_of_wkt(std::string_view wkt) {
  constexpr size_t longest = 1 << 20;
  wkt = wkt.substr(0, longest);
  StatedUnits stated;
  collect_units(parse_wkt(wkt), stated);
  // ESRI puts the vertical system after the horizontal one.
  if (wkt.starts_with(',')) {
    wkt.remove_prefix(1);
    collect_units(parse_wkt(wkt), stated);
  }
  return stated;
}

StatedUnits units_of_geo_keys(ByteSpan directory, ByteSpan doubles) {
  std::map<int, double> keys = read_geo_keys(directory, doubles);
  StatedUnits stated;
  stated.horizontal = keys[linear_unit] == user_defined ? if_length(keys[linear_unit_size])
                                                        : length_of_unit(keys[linear_unit]);
  const bool only_geographic = keys[model_type] == 0 && keys[geographic_system] != 0 && !stated.horizontal;
  stated.degrees = keys[projected_system] == 0 && (keys[model_type] == geographic_model || only_geographic);
  if (stated.degrees) stated.horizontal.reset();
  stated.vertical = length_of_unit(keys[vertical_unit]);
  // The North American heights in feet: NGVD29, and NAVD88 in either foot.
  if (!stated.vertical && (keys[vertical_system] == 5702 || keys[vertical_system] == 6360))
    stated.vertical = survey_foot;
  if (!stated.vertical && keys[vertical_system] == 8228) stated.vertical = foot;
  return stated;
}

std::string code_of_geo_keys(ByteSpan directory) {
  std::map<int, double> keys = read_geo_keys(directory, {});
  const auto is_code = [](int code) { return code > 0 && code < user_defined; };
  const int horizontal = keys[projected_system] != 0 || keys[model_type] == projected_model
                             ? keys[projected_system]
                             : keys[geographic_system];
  const int vertical = keys[vertical_system];
  if (!is_code(horizontal)) return {};
  return "EPSG:" + std::to_string(horizontal) + (is_code(vertical) ? '+' + std::to_string(vertical) : "");
}

}  // namespace kpconv::io
