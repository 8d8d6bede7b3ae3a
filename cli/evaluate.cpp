#include <algorithm>

#include <kpconv/cloud.hpp>
#include <kpconv/error.hpp>
#include <kpconv/scores.hpp>
#include <kpconv/survey.hpp>

#include "commands.hpp"
#include "describe.hpp"
#include "device.hpp"
#include "json.hpp"
#include "model_options.hpp"
#include "reading.hpp"

namespace kpconv::cli {
namespace {

namespace fs = std::filesystem;
using Codes = std::vector<std::int32_t>;

[[noreturn]] void refuse(const fs::path& file, const std::string& reason) {
  throw Error(ErrorCode::invalid_file, file.string() + " " + reason);
}

/// In a folder, the file of the same name or else the only one that differs in its extension.
fs::path prediction_for(const fs::path& truth, const std::string& predicted) {
  if (!fs::is_directory(predicted)) return predicted;
  if (fs::exists(predicted / truth.filename())) return predicted / truth.filename();
  std::vector<fs::path> found = find_clouds({predicted});
  std::erase_if(found, [&](const fs::path& file) { return file.stem() != truth.stem(); });
  if (found.size() != 1) refuse(truth, fmt::format("has {} predictions in {}", found.size(), predicted));
  return found[0];
}

Codes read_labels(Context& context, const fs::path& file, const ReadOptions& reading, bool is_truth) {
  const Cloud cloud = Cloud::read(context, file, reading);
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
    for (const fs::path& file : find_clouds({files[pair]})) {
      const fs::path other = prediction_for(file, files[pair + 1]);
      const Codes truth = read_labels(context, file, reading, true);
      const Codes predicted = read_labels(context, other, reading, false);
      if (truth.size() != predicted.size()) {
        refuse(file, fmt::format("has {} points and {} has {}; they must hold the same points", truth.size(),
                                 other.string(), predicted.size()));
      }
      count_labels(truth, predicted, counts);
      points += std::ssize(truth);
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
