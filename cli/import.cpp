#include <kpconv/cloud.hpp>
#include <kpconv/error.hpp>
#include <kpconv/model.hpp>
#include <kpconv/outputs.hpp>

#include "commands.hpp"
#include "describe.hpp"
#include "device.hpp"
#include "lists.hpp"
#include "messages.hpp"
#include "model_options.hpp"
#include "reading.hpp"
#include "system.hpp"

namespace kpconv::cli {
namespace {

std::vector<ClassInfo> parse_logits(const std::string& text) {
  std::vector<ClassGroup> groups = parse_classes(text);
  name_las_classes(groups);
  std::vector<ClassInfo> classes;
  for (const ClassGroup& group : groups) {
    if (group.codes.size() > 1)
      throw WrongCall("--classes: a logit stands for one code, so + cannot be used here");
    classes.push_back({group.codes[0], group.name});
  }
  return classes;
}

Model load_with_options(const ImportArguments& arguments) {
  ModelOptions options{.classes = parse_logits(arguments.classes),
                       .features = parse_features(arguments.features),
                       .cell = parse_positive<double>(arguments.cell, "--cell"),
                       .groups = parse_positive<int>(arguments.groups, "--groups"),
                       .conv_radius = parse_positive<double>(arguments.conv_radius, "--conv-radius"),
                       .config = arguments.config};
  options.neighbor_limits = parse_numbers<int>(arguments.neighbor_limits, "--neighbor-limits");
  return Model::load(arguments.input, options);
}

}  // namespace

int run_import(const ImportArguments& arguments) {
  const bool calibrates = !arguments.calibration_cloud.empty();
  std::vector<std::filesystem::path> inputs = model_files(arguments.input);
  if (calibrates) inputs.emplace_back(arguments.calibration_cloud);
  if (!arguments.config.empty()) inputs.emplace_back(arguments.config);
  check_outputs(inputs, {arguments.output});
  const OutputGuard guard("model", {arguments.output}, arguments.overwrite);

  Model model = load_with_options(arguments);
  if (calibrates) {
    Context context = open_cpu();
    model = model.calibrate(
        context, Cloud::read(context, arguments.calibration_cloud, read_options(arguments.reading)));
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
