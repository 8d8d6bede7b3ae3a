#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include <kpconv/cloud.hpp>
#include <kpconv/error.hpp>

#include "commands.hpp"
#include "device.hpp"
#include "json.hpp"
#include "lists.hpp"

namespace kpconv::cli {
namespace {

using Codes = std::vector<std::int32_t>;

struct ClassScore {
  Codes codes;
  std::int64_t truth = 0;
  std::int64_t predicted = 0;
  std::int64_t both = 0;

  /// A class that neither file has is no part of the mean.
  bool present() const { return truth + predicted > 0; }
  double iou() const { return static_cast<double>(both) / static_cast<double>(truth + predicted - both); }
};

struct Scores {
  std::vector<ClassScore> classes;
  std::int64_t points = 0;
  std::int64_t scored_points = 0;

  double mean_iou() const {
    double sum = 0;
    int count = 0;
    for (const ClassScore& entry : classes) {
      if (!entry.present()) continue;
      sum += entry.iou();
      ++count;
    }
    return sum / count;
  }
};

std::vector<ClassScore> parse_groups(const std::string& text) {
  constexpr const char* option = "--classes";
  std::vector<ClassScore> classes;
  std::set<std::int32_t> seen;
  for (const std::string& group : split_list(text, ',', option)) {
    Codes& codes = classes.emplace_back().codes;
    for (const std::string& item : split_list(group, '+', option)) {
      codes.push_back(parse_number<std::int32_t>(item, option));
      if (!seen.insert(codes.back()).second)
        throw WrongCall(fmt::format("{}: {} appears twice", option, item));
    }
  }
  return classes;
}

std::vector<ClassScore> classes_in(const Codes& truth) {
  std::vector<ClassScore> classes;
  for (const std::int32_t code : std::set(truth.begin(), truth.end())) {
    if (code >= 0) classes.push_back({{code}});
  }
  return classes;
}

[[noreturn]] void refuse(const std::string& file, const std::string& reason) {
  throw Error(ErrorCode::invalid_file, file + " " + reason);
}

Codes read_labels(Context& context, const std::string& file, bool is_truth) {
  const Cloud cloud = Cloud::read(context, file);
  if (!cloud.has_field("classification")) refuse(file, "has no labels: it has no field 'classification'");
  Codes codes;
  codes.reserve(cloud.size());
  for (const double value : cloud.field("classification")) {
    if (!(std::abs(value) <= std::numeric_limits<std::int32_t>::max()) || value != std::floor(value)) {
      refuse(file, fmt::format("has the label {} in row {}, which is no class code", value, codes.size()));
    }
    codes.push_back(static_cast<std::int32_t>(value));
  }
  // LAS always has the field, and keeps 0 for points that were never classified.
  if (is_truth && cloud.format().starts_with("LA") &&
      std::all_of(codes.begin(), codes.end(), [](std::int32_t code) { return code == 0; })) {
    refuse(file, "has no labels: none of its points is classified");
  }
  return codes;
}

Scores score(std::vector<ClassScore> classes, const Codes& truth, const Codes& predicted) {
  Scores scores{std::move(classes), std::ssize(truth)};
  std::map<std::int32_t, ClassScore*> class_of;
  for (ClassScore& entry : scores.classes) {
    for (const std::int32_t code : entry.codes) class_of[code] = &entry;
  }
  for (size_t i = 0; i < truth.size(); ++i) {
    const auto wanted = class_of.find(truth[i]);
    if (wanted == class_of.end()) continue;
    ++scores.scored_points;
    ++wanted->second->truth;
    const auto got = class_of.find(predicted[i]);
    if (got == class_of.end()) continue;
    ++got->second->predicted;
    if (got->second == wanted->second) ++got->second->both;
  }
  return scores;
}

void print_as_json(const Scores& scores) {
  Json classes = Json::array();
  for (const ClassScore& entry : scores.classes) {
    classes.push_back({{"codes", entry.codes},
                       {"truth", entry.truth},
                       {"predicted", entry.predicted},
                       {"correct", entry.both},
                       {"iou", entry.present() ? Json(entry.iou()) : Json()}});
  }
  print_json({{"points", scores.points},
              {"scored_points", scores.scored_points},
              {"classes", classes},
              {"mean_iou", scores.mean_iou()}});
}

void print_as_table(const Scores& scores) {
  result("{:<12} {:>12} {:>12} {:>7}", "Class", "Truth", "Predicted", "IoU %");
  for (const ClassScore& entry : scores.classes) {
    result("{:<12} {:>12} {:>12} {:>7}", fmt::format("{}", fmt::join(entry.codes, "+")), entry.truth,
           entry.predicted, entry.present() ? fmt::format("{:.1f}", 100 * entry.iou()) : "-");
  }
  result("Mean IoU {:.1f}%, over {} of {} points", 100 * scores.mean_iou(), scores.scored_points,
         scores.points);
}

}  // namespace

int run_evaluate(const EvaluateArguments& arguments) {
  const std::vector<ClassScore> chosen = parse_groups(arguments.classes);
  Context context = open_cpu();
  const Codes truth = read_labels(context, arguments.truth, true);
  const Codes predicted = read_labels(context, arguments.predicted, false);
  if (truth.size() != predicted.size()) {
    refuse(arguments.truth, fmt::format("has {} points and {} has {}; they must hold the same points",
                                        truth.size(), arguments.predicted, predicted.size()));
  }
  const Scores scores = score(chosen.empty() ? classes_in(truth) : chosen, truth, predicted);
  if (scores.scored_points == 0) {
    refuse(arguments.truth, "has no labels" + (chosen.empty() ? "" : " of the classes " + arguments.classes));
  }
  (arguments.json ? print_as_json : print_as_table)(scores);
  return exit_success;
}

}  // namespace kpconv::cli
