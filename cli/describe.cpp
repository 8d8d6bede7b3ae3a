#include "describe.hpp"

#include <fmt/ranges.h>

#include "messages.hpp"

namespace kpconv::cli {

std::string class_text(const ClassInfo& entry) {
  return std::to_string(entry.code) + (entry.name.empty() ? "" : " " + entry.name);
}

std::string limits_text(const ModelInfo& info) {
  return fmt::format("{}", fmt::join(info.neighbor_limits, ","));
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
  result("Levels            {}", info.levels);
  result("Neighbour limits  {}", info.neighbor_limits.empty() ? "estimated for each job" : limits_text(info));
  result("Features          {}", fmt::join(features, ", "));
  if (!classes.empty()) result("Classes           {}", fmt::join(classes, ", "));
  if (!info.outputs.empty()) result("Outputs           {}", fmt::join(info.outputs, ", "));
}

}  // namespace kpconv::cli
