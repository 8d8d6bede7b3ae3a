#include "dimensions.hpp"

#include <algorithm>
#include <pdal/util/Utils.hpp>

namespace kpconv::pdal_stage {
namespace {

using pdal::Dimension::Id;

constexpr std::int32_t overlap_class = 12;

/// PDAL's "ReturnNumber" is LAS's "return_number".
std::string plain(std::string name) {
  name.erase(std::remove(name.begin(), name.end(), '_'), name.end());
  return pdal::Utils::tolower(name);
}

std::vector<double> values_of(const pdal::PointView& view, Id dimension) {
  std::vector<double> values(view.size());
  for (pdal::PointId row = 0; row < view.size(); ++row) values[row] = view.getFieldAs<double>(dimension, row);
  return values;
}

bool is_class_12(const pdal::PointView& view, pdal::PointId row) {
  return view.getFieldAs<int>(Id::Overlap, row) != 0 && view.getFieldAs<int>(Id::Classification, row) == 0;
}

}  // namespace

std::vector<std::string> result_fields(const ModelInfo& model, const SurveyOptions& options,
                                       const pdal::PointLayout& layout) {
  std::vector<std::string> names;
  // Scores that the points have already would describe their old labels.
  const auto add = [&](bool wanted, const std::string& name) {
    if (wanted || layout.findDim(name) != Id::Unknown) names.push_back(name);
  };
  if (options.height) names.emplace_back("HeightAboveGround");
  add(options.confidence, "class_confidence");
  for (const ClassInfo& entry : model.classes)
    add(options.probabilities, "probability_" + std::to_string(entry.code));
  return names;
}

Cloud cloud_of(const pdal::PointView& view, const ModelInfo& model, const std::vector<std::string>& results,
               bool has_class_12) {
  Array<double> points(static_cast<std::int64_t>(view.size()), 3);
  for (std::int64_t row = 0; row < points.rows(); ++row) {
    int axis = 0;
    for (const Id dimension : {Id::X, Id::Y, Id::Z})
      points(row, axis++) = view.getFieldAs<double>(dimension, row);
  }
  Cloud cloud(points);

  std::vector<std::string> wanted{"withheld", "intensity", "point_source_id", "return_number",
                                  "number_of_returns"};
  for (const InputFeature& feature : model.features) {
    // A colour's range is decided from all three.
    if (feature.name == "red" || feature.name == "green" || feature.name == "blue")
      wanted.insert(wanted.end(), {"red", "green", "blue"});
    wanted.push_back(feature.name);
  }
  wanted.insert(wanted.end(), results.begin(), results.end());
  for (const Id dimension : view.dims()) {
    if (dimension == Id::X || dimension == Id::Y || dimension == Id::Z) continue;
    const std::string own = plain(view.dimName(dimension));
    for (const std::string& name : wanted) {
      const bool matches = plain(name) == own || "scalar" + plain(name) == own ||
                           (name == "nir" && dimension == Id::Infrared) ||
                           (name.size() == 2 && name[0] == 'n' && own == "normal" + name.substr(1));
      if (matches && !cloud.has_field(name)) cloud.set_field(name, values_of(view, dimension));
    }
  }

  std::vector<std::int32_t> classes(view.size());
  for (pdal::PointId row = 0; row < view.size(); ++row) {
    classes[row] = has_class_12 && is_class_12(view, row)
                       ? overlap_class
                       : view.getFieldAs<std::int32_t>(Id::Classification, row);
  }
  cloud.set_classification(classes);
  return cloud;
}

void store_results(const Cloud& cloud, const std::vector<std::string>& results, bool has_class_12,
                   pdal::PointView& view) {
  const std::vector<double> classes = cloud.field("classification");
  for (pdal::PointId row = 0; row < view.size(); ++row) {
    if (classes[row] < 0) continue;
    if (has_class_12 && is_class_12(view, row)) {
      if (classes[row] == overlap_class) continue;
      view.setField(Id::Overlap, row, 0);
    }
    view.setField(Id::Classification, row, classes[row]);
  }
  for (const std::string& name : results) {
    const Id dimension = view.layout()->findDim(name);
    const std::vector<double> values = cloud.field(name);
    for (pdal::PointId row = 0; row < view.size(); ++row) view.setField(dimension, row, values[row]);
  }
}

}  // namespace kpconv::pdal_stage
