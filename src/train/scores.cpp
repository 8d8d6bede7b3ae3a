#include "train/scores.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>

#include <kpconv/cloud.hpp>

#include "core/fail.hpp"
#include "io/strings.hpp"

namespace kpconv {
namespace {

double share(int64_t part, int64_t whole) {
  return whole == 0 ? NAN : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

std::string las_class_name(int32_t code) {
  constexpr std::array names{"never classified",
                             "unclassified",
                             "ground",
                             "low vegetation",
                             "medium vegetation",
                             "high vegetation",
                             "building",
                             "low noise",
                             "",
                             "water",
                             "rail",
                             "road surface",
                             "",
                             "wire guard",
                             "wire conductor",
                             "transmission tower",
                             "wire connector",
                             "bridge deck",
                             "high noise"};
  return code >= 0 && code < std::ssize(names) ? names[code] : "";
}

std::map<int32_t, int32_t> classes_by_code(const std::vector<ClassGroup>& classes) {
  std::map<int32_t, int32_t> class_of;
  for (int32_t index = 0; index < std::ssize(classes); ++index) {
    require(!classes[index].codes.empty(), "class {} has no code", index);
    for (const int32_t code : classes[index].codes) {
      require(class_of.emplace(code, index).second, "class code {} appears twice", code);
    }
  }
  return class_of;
}

std::string truth_field(const Cloud& cloud) {
  if (std::string field = cloud.class_field(); !field.empty()) return field;
  for (const char* name :
       {"label", "scalar_label", "labels", "scalar_class", "sem_class", "scalar_sem_class", "semantic"}) {
    if (cloud.has_field(name)) return name;
  }
  return {};
}

std::string lack_of_classes(const Cloud& cloud) {
  const std::vector<std::string> names = cloud.field_names();
  return fmt::format(
      "there is no field 'classification', 'class' or 'label', only {}{}; --truth-field names another",
      names.empty() ? "coordinates" : "these: ", io::listed(names));
}

std::vector<int32_t> labels_of(const Cloud& cloud) try {
  const std::string field = truth_field(cloud);
  if (field.empty()) fail(ErrorCode::invalid_file, "{}", lack_of_classes(cloud));
  std::vector<int32_t> codes;
  codes.reserve(cloud.size());
  for (double value : cloud.field(field)) {
    if (std::isnan(value)) value = -1;
    if (!(std::abs(value) <= std::numeric_limits<int32_t>::max()) || value != std::floor(value)) {
      fail(ErrorCode::invalid_file, "the classification is {} in row {}, which is no class code", value,
           codes.size());
    }
    codes.push_back(static_cast<int32_t>(value));
  }
  return codes;
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory for the labels of {} points", cloud.size());
}

void count_labels(const std::vector<int32_t>& truth, const std::vector<int32_t>& predicted,
                  LabelCounts& counts) {
  require(truth.size() == predicted.size(), "there are {} true labels and {} predicted ones", truth.size(),
          predicted.size());
  for (size_t i = 0; i < truth.size(); ++i) ++counts[{truth[i], predicted[i]}];
}

Scores score(const LabelCounts& counts, const std::vector<ClassGroup>& classes) {
  const std::map<int32_t, int32_t> class_of = classes_by_code(classes);
  Scores scores;
  for (const ClassGroup& group : classes) {
    scores.classes.push_back({.group = group, .predicted_as = std::vector<int64_t>(classes.size() + 1)});
  }
  for (const auto& [codes, count] : counts) {
    if (!class_of.contains(codes.first)) continue;
    ClassScore& wanted = scores.classes[class_of.at(codes.first)];
    const auto got = class_of.find(codes.second);
    scores.scored_points += count;
    wanted.truth += count;
    wanted.predicted_as[got == class_of.end() ? classes.size() : got->second] += count;
    if (got != class_of.end()) scores.classes[got->second].predicted += count;
  }
  double present = 0;
  for (size_t index = 0; index < classes.size(); ++index) {
    ClassScore& entry = scores.classes[index];
    entry.correct = entry.predicted_as[index];
    entry.iou = share(entry.correct, entry.truth + entry.predicted - entry.correct);
    entry.precision = share(entry.correct, entry.predicted);
    entry.recall = share(entry.correct, entry.truth);
    if (std::isnan(entry.iou)) continue;
    scores.mean_iou += entry.iou;
    ++present;
  }
  scores.mean_iou = present == 0 ? NAN : scores.mean_iou / present;
  return scores;
}

}  // namespace kpconv
