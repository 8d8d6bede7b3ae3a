#include "describe.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "messages.hpp"

namespace kpconv::cli {

std::string class_text(const ClassInfo& entry) {
  return std::to_string(entry.code) + (entry.name.empty() ? "" : " " + entry.name);
}

std::string class_text(const ClassGroup& group) {
  return fmt::format("{}{}{}", fmt::join(group.codes, "+"), group.name.empty() ? "" : " ", group.name);
}

std::string duration_text(double seconds) {
  const long whole = std::lround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

const char* task_text(Task task) {
  if (task == Task::features) return "features";
  return task == Task::segmentation ? "segmentation" : "classification";
}

void print_model(const ModelInfo& info) {
  std::vector<std::string> features;
  for (const InputFeature& feature : info.features) {
    const bool plain = feature.scale == 1 && feature.offset == 0;
    features.push_back(plain ? feature.name
                             : fmt::format("{}:{}:{}", feature.name, feature.scale, feature.offset));
  }
  std::vector<std::string> classes;
  for (const ClassInfo& entry : info.classes) classes.push_back(class_text(entry));
  result("Task              {}", task_text(info.task));
  result("Weights           {}", info.weight_count);
  result("Cell              {}", info.cell);
  if (info.input_radius > 0) result("Input radius      {}", info.input_radius);
  if (info.test_radius > 0) result("Test radius       {}", info.test_radius);
  result("Levels            {}", info.levels);
  const std::string limits = fmt::to_string(fmt::join(info.neighbor_limits, ","));
  result("Neighbour limits  {}", limits.empty() ? "estimated for each job" : limits);
  result("Features          {}", fmt::join(features, ", "));
  if (!classes.empty()) result("Classes           {}", fmt::join(classes, ", "));
  if (!info.outputs.empty()) result("Outputs           {}", fmt::join(info.outputs, ", "));
}

void print_scores(const Scores& scores) {
  const auto percent = [](double share) {
    return std::isnan(share) ? "-" : fmt::format("{:.1f}", 100 * share);
  };
  size_t width = 12;
  std::vector<std::string> codes;
  for (const ClassScore& entry : scores.classes) {
    width = std::max(width, class_text(entry.group).size());
    codes.push_back(class_text(ClassGroup{entry.group.codes}));
  }
  result("{:<{}} {:>12} {:>12} {:>7} {:>12} {:>9}", "Class", width, "Truth", "Predicted", "IoU %",
         "Precision %", "Recall %");
  for (const ClassScore& entry : scores.classes) {
    result("{:<{}} {:>12} {:>12} {:>7} {:>12} {:>9}", class_text(entry.group), width, entry.truth,
           entry.predicted, percent(entry.iou), percent(entry.precision), percent(entry.recall));
  }
  result("\n{:<{}} {:>10} {:>10}", "Predicted as", width, fmt::join(codes, " "), "other");
  for (const ClassScore& entry : scores.classes) {
    result("{:<{}} {:>10}", class_text(entry.group), width, fmt::join(entry.predicted_as, " "));
  }
}

}  // namespace kpconv::cli
