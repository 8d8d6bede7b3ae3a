// The command line. CLI11 is slow to compile, so it is in this file alone.

#include <CLI/CLI.hpp>
#include <cstdio>
#include <functional>

#include <kpconv/context.hpp>
#include <kpconv/error.hpp>

#include "commands.hpp"
#include "messages.hpp"
#include "system.hpp"

namespace kpconv::cli {
namespace {

/// Declares the commands, and runs the one that was named.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", std::string("kpconv ") + version());
    app_.require_subcommand(0, 1);
    app_.footer("'kpconv COMMAND --help' describes a command.");
    declare_segment();
    declare_train();
    declare_import();
    declare_subsample();
    declare_evaluate();
    declare_info();
    command("devices", "List each back end: usable, or why not and what to do", run_devices);
    declare_device(command("selftest", "Check every operator on this machine",
                           [this] { return run_selftest(selftest_); }),
                   selftest_);
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& help_or_version) {
      return app_.exit(help_or_version);
    } catch (const CLI::ParseError& error) {
      const auto named = app_.get_subcommands();
      throw WrongCall(fmt::format("{}; see 'kpconv {}--help'", error.what(),
                                  named.empty() ? "" : named[0]->get_name() + " "));
    }
    if (chosen_) return chosen_();
    std::fputs(app_.help().c_str(), stderr);
    return exit_wrong_call;
  }

 private:
  CLI::App& command(const char* name, const char* description, const std::function<int()>& action) {
    return *app_.add_subcommand(name, description)->footer("")->callback([this, action] {
      chosen_ = action;
    });
  }

  /// An empty value, as from an unset shell variable, must not pass for an option that was left out.
  template <class Value>
  static CLI::Option* option(CLI::App& to, const char* name, Value& value, const char* type,
                             const char* help) {
    return to.add_option(name, value, help)->type_name(type)->check([](const std::string& text) {
      return std::string(text.empty() ? "the value is empty" : "");
    });
  }

  static void declare_device(CLI::App& to, DeviceArguments& device) {
    option(to, "--device", device.name, "DEVICE",
           "auto (the default), cpu, cuda[:N], opencl[:N], a list of those, or all");
  }

  static void declare_overwrite(CLI::App& to, bool& overwrite) {
    to.add_flag("--overwrite", overwrite,
                "Also replace files that this command did not write, or that have changed since");
  }

  static void declare_truth_field(CLI::App& to, ReadArguments& reading) {
    option(to, "--truth-field", reading.truth_field, "NAME",
           "The field with the true classes, if its name is unusual");
  }

  static void declare_reading(CLI::App& to, ReadArguments& reading) {
    option(to, "--units", reading.units, "UNIT",
           "In place of the CRS's: m, cm, mm, ft, us-ft or metres; us-ft,m if z differs");
    option(to, "--columns", reading.columns, "LIST",
           "The columns of text or .bin, with _ to skip one: _,y,x,z,intensity");
    option(to, "--decimal", reading.decimal, "MARK", "The decimal mark of text: point or comma")
        ->check(CLI::IsMember({"point", "comma"}).description(""));
  }

  void declare_segment() {
    CLI::App& to = command("segment", "Label point clouds", [this] { return run_segment(segment_); });
    option(to, "INPUT", segment_.inputs, "PATH",
           "Clouds (LAS, LAZ, PLY, PCD, text, KITTI), folders of them, or @LIST")
        ->required();
    option(to, "-o,--output", segment_.output, "PATH", "A file or, for several inputs, a folder")->required();
    option(to, "--format", segment_.format, "EXTENSION",
           "Of the files in that folder; the default is each input's");
    option(to, "--model", segment_.model, "PATH",
           "A model file or a training folder; the default labels airborne lidar");
    declare_device(to, segment_.device);
    option(to, "--precision", segment_.device.precision, "MODE",
           "standard (the default), or fast or half, which round more")
        ->check(CLI::IsMember({"standard", "fast", "half"}).description(""));
    option(to, "--threads", segment_.device.threads, "N", "The most CPU threads; the default is one a core");
    option(to, "--votes", segment_.votes, "N", "Average this many turned passes; the default is 1");
    option(to, "--join", segment_.join, "WHICH",
           "The files that lend each other margins: adjacent (the default), all or none")
        ->check(CLI::IsMember({"adjacent", "all", "none"}).description(""));
    to.add_flag("--restart", segment_.restart, "Also label the files that are up to date in the folder");
    declare_overwrite(to, segment_.overwrite);
    to.add_flag("--force", segment_.force, "Label a cloud that does not look like an airborne survey");
    declare_reading(to, segment_.reading);

    to.option_defaults()->group("Classes");
    option(to, "--skip", segment_.skip, "LIST",
           "Keep these classes and hide them from the network: 7,18,withheld (the default) or none");
    option(to, "--keep", segment_.keep, "LIST", "Keep these classes: 2,9");
    CLI::Option* only = option(to, "--only", segment_.only, "LIST", "Relabel only these classes: 1,3,4,5");
    to.add_flag("--keep-classified", segment_.keep_classified, "Keep existing classes, as --only 0,1 does")
        ->excludes(only);
    to.add_flag("--relabel-all", segment_.relabel_all, "Also relabel the classes that the model cannot give")
        ->excludes(only);
    option(to, "--map", segment_.map, "LIST", "Write the model's codes as others, or not at all: 5=4,2=keep");
    option(to, "--vegetation-heights", segment_.vegetation_heights, "LOW,MEDIUM",
           "The metres above the ground at which classes 3 and 4 end; the default is 0.5,1.5");

    to.option_defaults()->group("Further output");
    to.add_flag("--height", segment_.height, "Add the field HeightAboveGround");
    to.add_flag("--confidence", segment_.confidence, "Add the field class_confidence");
    to.add_flag("--probabilities", segment_.probabilities, "Add a field probability_CODE for each class");
    option(to, "--preview", segment_.preview, "FILE", "Draw the result from above, as a PNG");
    to.add_flag("--json", segment_.json, "Print the summary as JSON");
  }

  void declare_train() {
    CLI::App& to = command("train", "Train a model on labelled clouds", [this] { return run_train(train_); });
    const auto number = [&](const char* name, const char* type, const char* help) {
      return option(to, name, train_.numbers[name], type, help);
    };
    option(to, "INPUT", train_.inputs, "PATH", "Clouds with a classification field, or folders of them")
        ->required();
    option(to, "-o,--output", train_.output, "FILE", "The model file to write")->required();
    CLI::Option* validation =
        option(to, "--validation", train_.validation, "PATH", "Clouds to choose the best model by");
    number("--hold-out", "SHARE", "Without those, the area to keep for that; the default is 0.1")
        ->excludes(validation);
    CLI::Option* minutes = number("--minutes", "N", "How long to train; the default is 10");
    number("--steps", "N", "The same in steps, which repeats to the bit")->excludes(minutes);
    CLI::Option* from = option(to, "--from", train_.from, "MODEL",
                               "Continue from a model file, a training folder, or 'default'");
    to.add_flag("--restart", train_.restart, "Do not resume the checkpoint of an earlier run");
    declare_overwrite(to, train_.overwrite);
    number("--checkpoint-seconds", "N", "The time between checkpoints; the default is 60");
    declare_device(to, train_.device);
    option(to, "--threads", train_.device.threads, "N", "The most CPU threads; the default is one a core");

    to.option_defaults()->group("Classes and features");
    option(to, "--classes", train_.classes, "LIST",
           "Codes, merged with + and named with =: 2=ground,5+3+4,6");
    option(to, "--ignore", train_.ignored, "LIST", "Codes that are only context: 0,7");
    option(to, "--map", train_.maps, "[FILES:]LIST",
           "Replace codes, in the files that match: 'old_*:1=5,9=ignore', or '1=1|5' for either")
        ->allow_extra_args(false);
    option(to, "--features", train_.features, "LIST", "Fields to read: colour,intensity,returns,local_height")
        ->excludes(from);

    to.option_defaults()->group("Network");
    option(to, "--architecture", train_.architecture, "NAME",
           "rigid (the default), terrain, airborne, deformable, kpconvd or kpconvx")
        ->excludes(from);
    number("--width", "N", "Channels at the finest level; the default is 32")->excludes(from);
    number("--depth", "N", "Blocks in a level; the default is 2")->excludes(from);
    number("--levels", "N", "The default is 5")->excludes(from);
    number("--most-channels", "N", "Coarser levels grow wider up to this; the default is 512")
        ->excludes(from);
    number("--cell", "METRES", "The default keeps about half of the points");
    number("--radius", "METRES", "Of a sample; the default is 40 cells");
    option(to, "--neighbor-limits", train_.neighbor_limits, "LIST",
           "One for each level; the default holds 90% of the rows");

    to.option_defaults()->group("Learning");
    number("--seed", "N", "The default is 0");
    number("--points-per-step", "N", "The default is 24000");
    number("--learning-rate", "RATE", "The peak; the default is 0.01, or 0.002 with --from");
    number("--weight-decay", "RATE", "The default is 0.02");
    number("--balance", "POWER", "Weigh rare classes more, from 0 (the default) to 1 (all alike)");
    option(to, "--weights", train_.weights, "LIST", "Weigh the points of some codes more or less: 3=4,1=0.5");
    number("--scale", "FACTOR", "How far samples grow or shrink in plan; the default is 1.2");
    number("--stretch", "FACTOR", "The same for each axis; the default is 1.1");
    number("--noise", "CELLS", "The default is 0.1");
    number("--thinning", "FACTOR", "How far points are thinned; the default is 3");
    number("--tilt", "SLOPE", "The steepest added slope; the default is 0.4");
    number("--warp", "SLOPE", "The same for added hills; the default is 0.4");
    number("--halls", "SHARE", "Raise a large flat building in this share of the samples; the default is 0");
    number("--houses", "SHARE", "The same for low houses, among the other samples");
    number("--outliers", "SHARE", "Add stray points to this share of the samples; the default is 0.5");
    number("--scenes", "SHARE", "Generate this share of an airborne model's samples; the default is 0.35");
    declare_truth_field(to, train_.reading);
    declare_reading(to, train_.reading);
  }

  void declare_import() {
    CLI::App& to = command("import", "Turn a training folder or a checkpoint into a model file",
                           [this] { return run_import(import_); });
    option(to, "FOLDER_OR_CHECKPOINT", import_.input, "PATH",
           "A training folder, one of its checkpoints, or a GeoTransformer checkpoint")
        ->required();
    option(to, "-o,--output", import_.output, "FILE", "The model file to write")->required();
    CLI::Option* limits = option(to, "--neighbor-limits", import_.neighbor_limits, "LIST",
                                 "One for each level: 25,37,47,44,33");
    option(to, "--calibrate", import_.calibration_cloud, "FILE", "Estimate the limits from this cloud")
        ->excludes(limits);
    option(to, "--classes", import_.classes, "LIST", "Each logit's CODE or CODE=NAME: 2,5,6");
    option(to, "--features", import_.features, "LIST",
           "Each input's FIELD[:SCALE[:OFFSET]]: 1,red,green,blue,z");
    option(to, "--config", import_.config, "FILE",
           "Its settings, if not beside it: a YAML file or config.py");
    option(to, "--cell", import_.cell, "SIZE", "GeoTransformer, Predator: the first level's cell");
    option(to, "--groups", import_.groups, "N", "GeoTransformer: its group_norm");
    option(to, "--conv-radius", import_.conv_radius, "CELLS",
           "GeoTransformer, Predator: the radius; the default is 2.5");
    declare_overwrite(to, import_.overwrite);
    declare_reading(to, import_.reading);
  }

  void declare_subsample() {
    CLI::App& to = command("subsample", "Keep one point for each cell of a grid",
                           [this] { return run_subsample(subsample_); });
    option(to, "INPUT", subsample_.input, "FILE", "The cloud")->required();
    option(to, "-o,--output", subsample_.output, "FILE", "The cloud to write")->required();
    option(to, "--cell", subsample_.cell, "SIZE", "The side of a cell, in the cloud's units")->required();
    declare_overwrite(to, subsample_.overwrite);
    declare_reading(to, subsample_.reading);
  }

  void declare_evaluate() {
    CLI::App& to = command("evaluate", "Score predicted labels against true ones",
                           [this] { return run_evaluate(evaluate_); });
    option(to, "TRUTH_AND_PREDICTED", evaluate_.files, "PATH",
           "A cloud with the true classes, then the same points as predicted; or two folders of those. Pairs "
           "are pooled.")
        ->required();
    option(to, "--classes", evaluate_.classes, "LIST", "The codes to score, merged with +: 2,3+4+5,6");
    to.add_flag("--json", evaluate_.json, "Print JSON");
    declare_truth_field(to, evaluate_.reading);
    declare_reading(to, evaluate_.reading);
  }

  void declare_info() {
    CLI::App& to = command("info", "Describe a cloud or a model", [this] { return run_info(info_); });
    option(to, "FILE", info_.file, "PATH", "A cloud, a model file or a training folder")->required();
    to.add_flag("--json", info_.json, "Print JSON");
    declare_reading(to, info_.reading);
  }

  CLI::App app_{"Kernel point convolution on point clouds", "kpconv"};
  std::function<int()> chosen_;
  SegmentArguments segment_;
  TrainArguments train_;
  ImportArguments import_;
  SubsampleArguments subsample_;
  EvaluateArguments evaluate_;
  InfoArguments info_;
  DeviceArguments selftest_;
};

}  // namespace
}  // namespace kpconv::cli

int main(int argc, char** argv) {
  using namespace kpconv::cli;
  survive_file_size_limit();
  reuse_freed_memory();
  report_uncaught_exceptions();
  try {
    const int status = CommandLine().run(argc, argv);
    finish_results();
    return status;
  } catch (const WrongCall& error) {
    report(error);
    return exit_wrong_call;
  } catch (const kpconv::Error& error) {
    report(error);
    return error.code() == kpconv::ErrorCode::invalid_argument ? exit_wrong_call : exit_failed_job;
  } catch (const std::exception& error) {
    report(error);
    return exit_failed_job;
  }
}
