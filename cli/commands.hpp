#pragma once

/// Each command takes its parsed arguments and returns the exit status.

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace kpconv::cli {

constexpr int exit_success = 0;
constexpr int exit_failed_job = 1;
constexpr int exit_wrong_call = 2;

/// A fault in the command line, as opposed to one in a file or a device.
class WrongCall : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct DeviceArguments {
  std::string name = "auto";
  int threads = 0;
  std::string precision = "standard";
};

/// For every command that reads clouds.
struct ReadArguments {
  std::string units;
  std::string columns;
  std::string decimal;
  std::string truth_field;
};

struct SegmentArguments {
  std::vector<std::string> inputs;
  std::string output;
  std::string format;
  std::string model;
  std::string join = "adjacent";
  std::string votes;
  std::string skip;
  std::string keep;
  std::string only;
  std::string map;
  std::string preview;
  std::string vegetation_heights;
  bool force = false;
  bool relabel_all = false;
  bool overwrite = false;
  bool height = false;
  bool keep_classified = false;
  bool confidence = false;
  bool probabilities = false;
  bool restart = false;
  bool json = false;
  DeviceArguments device;
  ReadArguments reading;
};
int run_segment(const SegmentArguments& arguments);

struct ImportArguments {
  std::string input;
  std::string output;
  std::string neighbor_limits;
  std::string calibration_cloud;
  std::string classes;
  std::string features;
  std::string cell;
  std::string groups;
  std::string conv_radius;
  std::string config;
  bool overwrite = false;
  ReadArguments reading;
};
int run_import(const ImportArguments& arguments);

/// What is empty is left to the library.
struct TrainArguments {
  std::vector<std::string> inputs;
  std::string output;
  std::vector<std::string> validation;
  std::string from;
  std::string classes;
  std::string ignored;
  std::vector<std::string> maps;
  std::string features;
  std::string neighbor_limits;
  std::string weights;
  std::string architecture = "rigid";
  std::map<std::string, std::string> numbers;  ///< By option.
  bool overwrite = false;
  bool restart = false;
  DeviceArguments device;
  ReadArguments reading;
};
int run_train(const TrainArguments& arguments);

struct SubsampleArguments {
  std::string input;
  std::string output;
  std::string cell;
  bool overwrite = false;
  ReadArguments reading;
};
int run_subsample(const SubsampleArguments& arguments);

struct EvaluateArguments {
  std::vector<std::string> files;  ///< Pairs of a truth and a prediction.
  std::string classes;
  bool json = false;
  ReadArguments reading;
};
int run_evaluate(const EvaluateArguments& arguments);

struct InfoArguments {
  std::string file;
  bool json = false;
  ReadArguments reading;
};
int run_info(const InfoArguments& arguments);

int run_devices();
int run_selftest(const DeviceArguments& device);

}  // namespace kpconv::cli
