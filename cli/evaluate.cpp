#include <algorithm>
#include <cctype>
#include <map>

#include <kpconv/cloud.hpp>
#include <kpconv/error.hpp>
#include <kpconv/scores.hpp>
#include <kpconv/survey.hpp>

#include "commands.hpp"
#include "describe.hpp"
#include "device.hpp"
#include "json.hpp"
#include "messages.hpp"
#include "model_options.hpp"
#include "point_order.hpp"
#include "reading.hpp"

namespace kpconv::cli {
namespace {

namespace fs = std::filesystem;
using Codes = std::vector<std::int32_t>;

[[noreturn]] void refuse(const fs::path& file, const std::string& reason) {
  throw Error(ErrorCode::invalid_file, file.string() + " " + reason);
}

/// Finds, in a folder, the file of the truth's name, or else the only one that `segment` could have made of
/// it.
class Predictions {
 public:
  explicit Predictions(fs::path place) : place_(std::move(place)) {}

  fs::path of(const fs::path& truth) {
    if (!fs::is_directory(place_)) return place_;
    if (fs::exists(place_ / truth.filename())) return place_ / truth.filename();
    if (by_stem_.empty()) {
      for (const fs::path& file : find_clouds({place_})) by_stem_[file.stem()].push_back(file);
    }
    std::vector<fs::path> found = by_stem_[truth.stem()];
    if (const fs::path stem = plan_survey({truth}, place_).files[0].output.stem(); stem != truth.stem())
      std::ranges::copy(by_stem_[stem], std::back_inserter(found));
    if (found.size() != 1)
      refuse(truth, fmt::format("has {} predictions in {}", found.size(), place_.string()));
    return found[0];
  }

 private:
  fs::path place_;
  std::map<fs::path, std::vector<fs::path>> by_stem_;
};

ReadOptions without_classes(ReadOptions reading) {
  const auto names_classes = [](std::string name) {
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return name == "classification" || name == "class";
  };
  std::ranges::replace_if(reading.columns, names_classes, "_");
  return reading;
}

Codes labels_in(const Cloud& cloud, const fs::path& file, bool is_truth) {
  Codes codes;
  try {
    codes = labels_of(cloud);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::out_of_memory) throw;
    refuse(file, std::string("has no labels: ") + error.what());
  }
  // LAS always has the field, and keeps 0 for points that were never classified.
  if (is_truth && !codes.empty() && cloud.has_las_classes() &&
      std::all_of(codes.begin(), codes.end(), [](std::int32_t code) { return code == 0; })) {
    refuse(file, "has no labels: none of its points is classified");
  }
  return codes;
}

/// Returns the number of points.
std::int64_t count_pair(Context& context, const fs::path& true_file, const fs::path& predicted_file,
                        ReadOptions reading, LabelCounts& counts) {
  const Cloud truth = Cloud::read(context, true_file, reading);
  const Codes true_codes = labels_in(truth, true_file, true);
  reading.class_field.clear();
  const Cloud predicted = Cloud::read(context, predicted_file, reading);
  Codes predicted_codes = labels_in(predicted, predicted_file, false);
  // Labelling leaves the truth in the file if it does not know that field for classes.
  if (predicted_codes == true_codes && !reading.columns.empty()) {
    const Cloud further = Cloud::read(context, predicted_file, without_classes(reading));
    if (!further.class_field().empty()) predicted_codes = labels_in(further, predicted_file, false);
  } else if (predicted_codes == true_codes && !predicted.has_field("classification") &&
             !predicted.has_field("scalar_classification")) {
    say("kpconv: warning: the labels of {} equal the truth, and may be a copy of it",
        predicted_file.string());
  }
  if (truth.size() != predicted.size()) {
    refuse(true_file, fmt::format("has {} points and {} has {}; they must hold the same points", truth.size(),
                                  predicted_file.string(), predicted.size()));
  }
  if (const std::optional<std::int64_t> row = first_misplaced_row(truth.points(), predicted.points())) {
    refuse(
        true_file,
        fmt::format("and {} have different points in row {} (counted from 0); they must be in the same order",
                    predicted_file.string(), *row));
  }
  count_labels(true_codes, predicted_codes, counts);
  return truth.size();
}

std::vector<ClassGroup> true_classes(const LabelCounts& counts) {
  std::vector<ClassGroup> classes;
  for (const auto& [codes, count] : counts) {
    if (codes.first >= 0 && (classes.empty() || classes.back().codes[0] != codes.first))
      classes.push_back({{codes.first}});
  }
  return classes;
}

/// What is not a number becomes null.
void print_as_json(const Scores& scores, std::int64_t points) {
  Json classes = Json::array();
  Json confusion = Json::array();
  for (const ClassScore& entry : scores.classes) {
    classes.push_back({{"codes", entry.group.codes},
                       {"truth", entry.truth},
                       {"predicted", entry.predicted},
                       {"correct", entry.correct},
                       {"iou", entry.iou},
                       {"precision", entry.precision},
                       {"recall", entry.recall}});
    confusion.push_back(entry.predicted_as);
  }
  print_json({{"points", points},
              {"scored_points", scores.scored_points},
              {"classes", classes},
              {"confusion", confusion},
              {"mean_iou", scores.mean_iou}});
}

}  // namespace

int run_evaluate(const EvaluateArguments& arguments) {
  const std::vector<std::string>& files = arguments.files;
  if (files.size() % 2 != 0)
    throw WrongCall(fmt::format("the truth {} has no PREDICTED after it", files.back()));
  const std::vector<ClassGroup> chosen = parse_classes(arguments.classes);
  const ReadOptions reading = read_options(arguments.reading);
  Context context = open_cpu();
  LabelCounts counts;
  std::int64_t points = 0;
  for (size_t pair = 0; pair < files.size(); pair += 2) {
    if (fs::is_directory(files[pair]) && !fs::is_directory(files[pair + 1])) {
      throw WrongCall(fmt::format("the truth {} is a folder, and {} is not", files[pair], files[pair + 1]));
    }
    Predictions predictions(files[pair + 1]);
    for (const fs::path& file : find_clouds({files[pair]})) {
      points += count_pair(context, file, predictions.of(file), reading, counts);
    }
  }
  const Scores scores = score(counts, chosen.empty() ? true_classes(counts) : chosen);
  if (scores.scored_points == 0) {
    refuse(files[0], "has no labels" + (chosen.empty() ? "" : " of the classes " + arguments.classes));
  }
  if (arguments.json) {
    print_as_json(scores, points);
  } else {
    print_scores(scores);
    result("\nMean IoU {:.1f}%, over {} of {} points", 100 * scores.mean_iou, scores.scored_points, points);
  }
  return exit_success;
}

}  // namespace kpconv::cli
