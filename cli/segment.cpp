#include <chrono>
#include <map>

#include <kpconv/cloud.hpp>
#include <kpconv/error.hpp>
#include <kpconv/model.hpp>

#include "commands.hpp"
#include "describe.hpp"
#include "device.hpp"
#include "messages.hpp"
#include "outputs.hpp"
#include "reading.hpp"

namespace kpconv::cli {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

fs::path name_in_folder(const fs::path& input) {
  // A KITTI scan has no room for labels.
  return input.extension() == ".bin" ? input.filename().replace_extension(".ply") : input.filename();
}

class Job {
 public:
  Job(Context context, Model model, ReadOptions reading)
      : context_(std::move(context)), model_(std::move(model)), reading_(std::move(reading)) {
    for (const ClassInfo& entry : model_.info().classes) codes_.push_back(entry.code);
  }

  void label(const fs::path& input, const fs::path& output) {
    Cloud cloud = Cloud::read(context_, input, reading_);
    without_interruption([&] { cloud.check_writable(output, codes_); });
    const Clock::time_point start = Clock::now();
    const std::vector<std::int32_t> labels = segment(cloud, input);
    const double seconds = seconds_since(start);
    cloud.set_classification(labels);
    without_interruption([&] { cloud.write(context_, output); });

    result("Wrote {}: {} points", output.string(), cloud.size());
    for (const std::int32_t code : labels) ++counts_[code];
    points_ += cloud.size();
    labelling_seconds_ += seconds;
  }

  void print_summary() {
    const auto print_count = [&](const std::string& name, std::int64_t count) {
      result("  {:<24} {:>12} {:6.1f}%", name, count, points_ == 0 ? 0 : 100.0 * count / points_);
    };
    for (const ClassInfo& entry : model_.info().classes) print_count(class_text(entry), counts_[entry.code]);
    if (counts_.contains(-1)) print_count("not labelled", counts_[-1]);
    const double seconds = seconds_since(start_);
    std::string ids;
    for (const DeviceInfo& device : context_.labelling_devices()) ids += (ids.empty() ? "" : ",") + device.id;
    result("{} points in {:.2f} s on {}: {:.0f} points per second ({:.0f} without reading and writing)",
           points_, seconds, ids, points_ / seconds, points_ == 0 ? 0 : points_ / labelling_seconds_);
  }

 private:
  std::vector<std::int32_t> segment(const Cloud& cloud, const fs::path& input) {
    if (cloud.size() == 0) return {};
    try {
      if (model_.info().neighbor_limits.empty()) {
        model_ = model_.calibrate(context_, cloud);
        say("The model has no neighbour limits; estimated {} from {} for the whole job",
            limits_text(model_.info()), input.string());
      }
      return model_.segment(context_, cloud);
    } catch (const Error& error) {
      throw Error(error.code(), fmt::format("{}: {}", input.string(), error.what()));
    }
  }

  Context context_;
  Model model_;
  ReadOptions reading_;
  std::vector<std::int32_t> codes_;
  std::map<std::int32_t, std::int64_t> counts_;
  std::int64_t points_ = 0;
  double labelling_seconds_ = 0;
  Clock::time_point start_ = Clock::now();
};

}  // namespace

int run_segment(const SegmentArguments& arguments) {
  const std::vector<fs::path> inputs(arguments.inputs.begin(), arguments.inputs.end());
  const fs::path output = arguments.output;
  std::error_code error;
  const bool folder_exists = fs::is_directory(output, error);
  const bool into_folder = inputs.size() > 1 || folder_exists || !output.has_filename();
  std::vector<fs::path> outputs;
  for (const fs::path& input : inputs)
    outputs.push_back(into_folder ? output / name_in_folder(input) : output);

  std::vector<fs::path> read =
      arguments.model.empty() ? std::vector<fs::path>() : model_files(arguments.model);
  read.insert(read.end(), inputs.begin(), inputs.end());
  refuse_overwriting(read, outputs);
  if (into_folder && !folder_exists &&
      (fs::exists(output, error) || output.extension() == outputs[0].extension())) {
    throw WrongCall(
        fmt::format("several inputs need a folder as the output, and {} names a file", output.string()));
  }

  const ReadOptions reading = read_options(arguments.reading);
  Context context = open_and_announce(arguments.device);
  Job job(std::move(context), arguments.model.empty() ? Model::load() : Model::load(arguments.model),
          reading);
  if (into_folder && !fs::create_directories(output, error) && error) {
    throw Error(ErrorCode::io,
                fmt::format("cannot make the folder {}: {}", output.string(), error.message()));
  }
  size_t failed = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    try {
      job.label(inputs[i], outputs[i]);
    } catch (const std::exception& failure) {
      report(failure);
      ++failed;
    }
  }
  if (failed < inputs.size()) job.print_summary();
  if (failed > 0 && inputs.size() > 1) say("kpconv: error: {} of {} files failed", failed, inputs.size());
  return failed == 0 ? exit_success : exit_failed_job;
}

}  // namespace kpconv::cli
