#include "io/crs/crs.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "io/crs/epsg.hpp"
#include "io/strings.hpp"

namespace kpconv::io {
namespace {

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

bool has_axis(const Node& system, std::string_view direction) {
  return std::ranges::any_of(system.children, [&](const Node& child) {
    return child.is({"axis"}) && child.children.size() > 1 && child.children[1].word == direction;
  });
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
    stated.depth = has_axis(system, "down");
    return;
  }
  const bool horizontal =
      system.is({"projcs", "projcrs", "projectedcrs", "geogcs", "geogcrs", "geographiccrs", "geoccs",
                 "geodcrs", "geodeticcrs", "local_cs", "engcrs", "engineeringcrs"});
  if (horizontal && !stated.has_horizontal()) {
    stated.degrees = is_geographic(system);
    stated.geocentric = system.is({"geoccs"}) || has_axis(system, "geocentricz");
    stated.depth |= has_axis(system, "down");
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

constexpr int projected_model = 1, geographic_model = 2, geocentric_model = 3;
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

/// A geographic code beside a projected model is only the projection's base.
GeoKey horizontal_key(std::map<int, double>& keys) {
  return keys[projected_system] != 0 || keys[model_type] == projected_model ? projected_system
                                                                            : geographic_system;
}

/// Of "EPSG:2263+5703". 0 where there is none.
std::array<double, 2> codes_in(std::string_view text) {
  if (!same_name(text.substr(0, 5), "epsg:")) return {};
  const size_t plus = std::min(text.find('+'), text.size());
  return {parse_number(trimmed(text.substr(5, plus - 5))).value_or(0),
          parse_number(trimmed(text.substr(std::min(plus + 1, text.size())))).value_or(0)};
}

double horizontal_code_of(const Node& system) {
  const bool wraps = system.is({"compd_cs", "compoundcrs", "boundcrs", "sourcecrs"});
  for (const Node& child : system.children) {
    if (wraps && !child.children.empty()) return horizontal_code_of(child);
    if (child.is({"authority", "id"}) && child.children.size() > 1 && child.children[0].word == "\"epsg\"") {
      std::string digits = child.children[1].word;
      std::erase(digits, '"');
      return parse_number(digits).value_or(0);
    }
  }
  return 0;
}

constexpr size_t longest_wkt = 1 << 20;

}  // namespace

StatedUnits units_of_wkt(std::string_view wkt) {
  wkt = wkt.substr(0, longest_wkt);
  const auto [horizontal, vertical] = codes_in(wkt);
  StatedUnits stated = units_of_epsg_system(horizontal);
  stated.complete_from(units_of_epsg_system(vertical));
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
  const GeoKey system = horizontal_key(keys);
  StatedUnits stated = units_of_epsg_system(keys[system]);
  const std::optional<double> unit = keys[linear_unit] == user_defined
                                         ? if_length(keys[linear_unit_size])
                                         : length_of_epsg_unit(keys[linear_unit]);
  if (system == geographic_system) {
    stated.geocentric |= keys[model_type] == geocentric_model;
    const bool only_geographic = keys[model_type] == 0 && keys[geographic_system] != 0 && !unit;
    stated.degrees = !stated.geocentric && (keys[model_type] == geographic_model || only_geographic);
  }
  if (unit && !stated.degrees) stated.horizontal = unit;
  // GeoTIFF 1.0 had vertical codes of its own, which EPSG gives to other systems.
  if (const StatedUnits heights = units_of_epsg_system(keys[vertical_system]);
      heights.vertical && !heights.horizontal) {
    stated.vertical = heights.vertical;
    stated.depth = heights.depth;
  }
  if (const std::optional<double> own = length_of_epsg_unit(keys[vertical_unit])) stated.vertical = own;
  return stated;
}

int horizontal_code(std::string_view crs) {
  crs = crs.substr(0, longest_wkt);
  const double given = codes_in(crs)[0];
  const double code = given != 0 ? given : horizontal_code_of(parse_wkt(crs));
  return code > 0 && code < 1e9 ? static_cast<int>(code) : 0;
}

std::string code_of_geo_keys(ByteSpan directory) {
  std::map<int, double> keys = read_geo_keys(directory, {});
  const auto is_code = [](int code) { return code > 0 && code < user_defined; };
  const int horizontal = keys[horizontal_key(keys)];
  const int vertical = keys[vertical_system];
  if (!is_code(horizontal)) return {};
  return "EPSG:" + std::to_string(horizontal) + (is_code(vertical) ? '+' + std::to_string(vertical) : "");
}

}  // namespace kpconv::io
