#include <fmt/ranges.h>

#include <optional>

#include <kpconv/cloud.hpp>
#include <kpconv/error.hpp>
#include <kpconv/model.hpp>

#include "census.hpp"
#include "commands.hpp"
#include "describe.hpp"
#include "device.hpp"
#include "json.hpp"
#include "reading.hpp"

namespace kpconv::cli {
namespace {

/// WKT's first quoted text is the system's name.
std::string crs_name(const std::string& crs) {
  const size_t start = crs.find('"') + 1;
  return crs.empty() ? "none" : crs.substr(start, crs.find('"', start) - start);
}

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

void describe(const CloudReader& reader, const Census& census, bool json) {
  const Cloud& header = reader.header();
  const Units units = header.units();
  if (json) {
    Json classes = Json::array();
    for (const auto& [code, points] : census.classes) classes.push_back({{"code", code}, {"points", points}});
    return print_json({{"kind", "cloud"},
                       {"format", header.format()},
                       {"points", reader.size()},
                       {"finite_points", census.finite_points},
                       {"min", census.bounds ? Json(census.bounds->min) : Json()},
                       {"max", census.bounds ? Json(census.bounds->max) : Json()},
                       {"crs", header.crs().empty() ? Json() : Json(header.crs())},
                       {"horizontal_unit", units.degrees ? Json() : Json(units.horizontal)},
                       {"vertical_unit", units.vertical},
                       {"fields", header.field_names()},
                       {"density", or_null(census.density)},
                       {"suggested_cell", or_null(census.cell)},
                       {"classes", classes}});
  }
  result("Format   {}", header.format());
  const std::int64_t not_finite = reader.size() - census.finite_points;
  result("Points   {}{}", reader.size(), not_finite == 0 ? "" : fmt::format(" ({} not finite)", not_finite));
  if (census.bounds) {
    result("Min      {:.12g}", fmt::join(census.bounds->min, " "));
    result("Max      {:.12g}", fmt::join(census.bounds->max, " "));
  }
  result("CRS      {}", crs_name(header.crs()));
  result("Units    x and y {}, z {:.10g} m",
         units.degrees ? "degrees" : fmt::format("{:.10g} m", units.horizontal), units.vertical);
  result("Fields   {}", fmt::join(header.field_names(), ", "));
  if (census.density) result("Density  {:.4g} points a square metre", *census.density);
  if (census.cell) result("Cell     {:g} m would keep at most half of the points", *census.cell);
  for (const auto& [code, points] : census.classes)
    result("Class {:<3} {:>11} {:6.1f}%", code, points, 100.0 * points / reader.size());
}

void describe(const Model& model, bool json) {
  const ModelInfo& info = model.info();
  if (!json) return print_model(info);
  Json features = Json::array();
  for (const InputFeature& feature : info.features) {
    features.push_back({{"name", feature.name}, {"scale", feature.scale}, {"offset", feature.offset}});
  }
  Json classes = Json::array();
  for (const ClassInfo& entry : info.classes) classes.push_back({{"code", entry.code}, {"name", entry.name}});
  Json layers = Json::array();
  for (const LayerInfo& layer : model.layers()) {
    layers.push_back({{"name", layer.name},
                      {"level", layer.level == per_cloud ? Json() : Json(layer.level)},
                      {"channels", layer.channels}});
  }
  print_json({{"kind", "model"},
              {"task", task_text(info.task)},
              {"weights", info.weight_count},
              {"cell", info.cell},
              {"input_radius", info.input_radius},
              {"test_radius", info.test_radius},
              {"levels", info.levels},
              {"neighbor_limits", info.neighbor_limits},
              {"features", features},
              {"classes", classes},
              {"outputs", info.outputs},
              {"layers", layers}});
}

bool named_like_a_model(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) || path.extension() == ".safetensors" ||
         path.extension() == ".tar";
}

std::optional<Model> try_model(const std::filesystem::path& path) {
  try {
    return Model::load(path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

int run_info(const InfoArguments& arguments) {
  // A model may have any name. The name decides only whose error is shown for a file that is neither.
  const std::optional<Model> model =
      named_like_a_model(arguments.file) ? Model::load(arguments.file) : try_model(arguments.file);
  if (model) {
    describe(*model, arguments.json);
  } else {
    Context context = open_cpu();
    CloudReader reader(context, arguments.file, read_options(arguments.reading));
    describe(reader, take_census(context, reader), arguments.json);
  }
  return exit_success;
}

}  // namespace kpconv::cli
