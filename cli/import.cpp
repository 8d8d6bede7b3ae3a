#include <algorithm>
#include <map>

#include <kpconv/cloud.hpp>
#include <kpconv/error.hpp>
#include <kpconv/model.hpp>

#include "commands.hpp"
#include "describe.hpp"
#include "device.hpp"
#include "lists.hpp"
#include "messages.hpp"
#include "outputs.hpp"

namespace kpconv::cli {
namespace {

/// Codes are taken for those of LAS if all are standard there, ground is among them, and they do not just
/// count the logits.
void name_las_classes(std::vector<ClassInfo>& classes) {
  std::map<int, const char*> names = {
      {1, "unclassified"},        {2, "ground"},          {3, "low vegetation"},
      {4, "medium vegetation"},   {5, "high vegetation"}, {6, "building"},
      {7, "low noise"},           {9, "water"},           {10, "rail"},
      {11, "road surface"},       {13, "wire guard"},     {14, "wire conductor"},
      {15, "transmission tower"}, {16, "wire connector"}, {17, "bridge deck"},
      {18, "high noise"}};
  const auto has = [&](int code) {
    return std::any_of(classes.begin(), classes.end(), [&](const ClassInfo& c) { return c.code == code; });
  };
  const auto count = static_cast<int>(classes.size());
  bool only_counts = true;
  for (const ClassInfo& entry : classes) {
    if (!names.contains(entry.code)) return;
    only_counts = only_counts && entry.code <= count;
  }
  if (only_counts || !has(2)) return;
  if (!has(3) && !has(4)) names[5] = "vegetation";
  for (ClassInfo& entry : classes) {
    if (entry.name.empty()) entry.name = names[entry.code];
  }
}

std::vector<ClassInfo> parse_classes(const std::string& text) {
  constexpr const char* option = "--classes";
  std::vector<ClassInfo> classes;
  for (const std::string& item : split_list(text, ',', option)) {
    const std::vector<std::string> parts = split_list(item, '=', option);
    if (parts.size() > 2) throw WrongCall(fmt::format("{}: '{}' is not CODE or CODE=NAME", option, item));
    classes.push_back({parse_number<std::int32_t>(parts[0], option), parts.size() > 1 ? parts[1] : ""});
  }
  name_las_classes(classes);
  return classes;
}

std::vector<InputFeature> parse_features(const std::string& text) {
  constexpr const char* option = "--features";
  const std::map<std::string, std::string> colors = {{"r", "red"}, {"g", "green"}, {"b", "blue"}};
  std::vector<InputFeature> features;
  for (const std::string& item : split_list(text, ',', option)) {
    const std::vector<std::string> parts = split_list(item, ':', option);
    if (parts.size() > 3)
      throw WrongCall(fmt::format("{}: '{}' is not FIELD[:SCALE[:OFFSET]]", option, item));
    InputFeature& feature = features.emplace_back();
    feature.name = colors.contains(parts[0]) ? colors.at(parts[0]) : parts[0];
    if (parts.size() > 1) feature.scale = parse_number<double>(parts[1], option);
    if (parts.size() > 2) feature.offset = parse_number<double>(parts[2], option);
  }
  return features;
}

/// 0 if the option was left out.
template <class Number>
Number parse_positive(const std::string& text, const char* option) {
  if (text.empty()) return 0;
  const auto number = parse_number<Number>(text, option);
  if (number <= 0) throw WrongCall(fmt::format("{}: '{}' is not positive", option, text));
  return number;
}

Model load_with_options(const ImportArguments& arguments) {
  ModelOptions options{.classes = parse_classes(arguments.classes),
                       .features = parse_features(arguments.features),
                       .cell = parse_positive<double>(arguments.cell, "--cell"),
                       .groups = parse_positive<int>(arguments.groups, "--groups"),
                       .conv_radius = parse_positive<double>(arguments.conv_radius, "--conv-radius")};
  for (const std::string& item : split_list(arguments.neighbor_limits, ',', "--neighbor-limits")) {
    options.neighbor_limits.push_back(parse_number<int>(item, "--neighbor-limits"));
  }
  try {
    return Model::load(arguments.input, options);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::invalid_argument) throw WrongCall(error.what());
    throw;
  }
}

}  // namespace

int run_import(const ImportArguments& arguments) {
  const bool calibrates = !arguments.calibration_cloud.empty();
  std::vector<std::filesystem::path> inputs = model_files(arguments.input);
  if (calibrates) inputs.emplace_back(arguments.calibration_cloud);
  refuse_overwriting(inputs, {arguments.output});

  Model model = load_with_options(arguments);
  if (calibrates) {
    Context context = open_cpu();
    model = model.calibrate(context, Cloud::read(context, arguments.calibration_cloud));
    say("Estimated the neighbour limits from {}", arguments.calibration_cloud);
  }
  without_interruption([&] { model.save(arguments.output); });
  result("Wrote {}", arguments.output);
  print_model(model.info());
  if (model.info().neighbor_limits.empty()) {
    say("kpconv: warning: a checkpoint does not record its neighbour limits, so each job will estimate its "
        "own; fix them with --neighbor-limits or --calibrate");
  }
  return exit_success;
}

}  // namespace kpconv::cli
