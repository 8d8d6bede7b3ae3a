#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include <kpconv/cloud.hpp>
#include <kpconv/error.hpp>
#include <kpconv/model.hpp>

#include "commands.hpp"
#include "describe.hpp"
#include "device.hpp"
#include "json.hpp"

namespace kpconv::cli {
namespace {

struct Bounds {
  std::array<double, 3> min = {HUGE_VAL, HUGE_VAL, HUGE_VAL};
  std::array<double, 3> max = {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
  std::int64_t finite_points = 0;
};

Bounds bounds_of(View<const double> points) {
  Bounds bounds;
  for (std::int64_t row = 0; row < points.rows; ++row) {
    const double* point = points.row(row);
    if (!std::all_of(point, point + 3, [](double value) { return std::isfinite(value); })) continue;
    ++bounds.finite_points;
    for (int axis = 0; axis < 3; ++axis) {
      bounds.min[axis] = std::min(bounds.min[axis], point[axis]);
      bounds.max[axis] = std::max(bounds.max[axis], point[axis]);
    }
  }
  return bounds;
}

void describe(const Cloud& cloud, bool json) {
  const Bounds bounds = bounds_of(cloud.points());
  const bool bounded = bounds.finite_points > 0;
  const Units units = cloud.units();
  if (json) {
    return print_json({{"kind", "cloud"},
                       {"format", cloud.format()},
                       {"points", cloud.size()},
                       {"finite_points", bounds.finite_points},
                       {"min", bounded ? Json(bounds.min) : Json()},
                       {"max", bounded ? Json(bounds.max) : Json()},
                       {"horizontal_unit", units.degrees ? Json() : Json(units.horizontal)},
                       {"vertical_unit", units.vertical},
                       {"fields", cloud.field_names()}});
  }
  result("Format  {}", cloud.format());
  const std::int64_t not_finite = cloud.size() - bounds.finite_points;
  result("Points  {}{}", cloud.size(), not_finite == 0 ? "" : fmt::format(" ({} not finite)", not_finite));
  if (bounded) {
    result("Min     {:.12g}", fmt::join(bounds.min, " "));
    result("Max     {:.12g}", fmt::join(bounds.max, " "));
  }
  result("Units   x and y {}, z {:.10g} m",
         units.degrees ? "degrees" : fmt::format("{:.10g} m", units.horizontal), units.vertical);
  result("Fields  {}", fmt::join(cloud.field_names(), ", "));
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
    describe(Cloud::read(context, arguments.file), arguments.json);
  }
  return exit_success;
}

}  // namespace kpconv::cli
