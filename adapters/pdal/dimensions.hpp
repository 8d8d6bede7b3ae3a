#pragma once

/// Between PDAL's dimensions and a cloud's fields.

#include <pdal/PointView.hpp>
#include <string>
#include <vector>

#include <kpconv/survey.hpp>

namespace kpconv::pdal_stage {

/// The fields that `segment_cloud` sets beside the classes.
std::vector<std::string> result_fields(const ModelInfo& model, const SurveyOptions& options,
                                       const pdal::PointLayout& layout);

/// With those dimensions that the model or the class rules read. `has_class_12` says that the points come
/// from an old point format of LAS, whose class 12 PDAL turns into a flag.
Cloud cloud_of(const pdal::PointView& view, const ModelInfo& model, const std::vector<std::string>& results,
               bool has_class_12);

void store_results(const Cloud& cloud, const std::vector<std::string>& results, bool has_class_12,
                   pdal::PointView& view);

}  // namespace kpconv::pdal_stage
