#pragma once

/// The benchmarks come in topics. Each is a file in `topics/`, with a Python file for its peers and targets.

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "net/file/safetensors.hpp"
#include "suite.hpp"
#include "timing.hpp"

namespace kpconv::bench {

/// Inputs and our results, for the Python peers to check theirs against.
using Exports = std::map<std::string, Tensor>;

struct Topic {
  const char* name;
  void (*add_timings)(Suite& suite, const Workload& workload);

  /// Optional. "crop" and "whole" are there already.
  void (*add_exports)(Suite& suite, const Workload& workload, Exports& exports) = nullptr;
};

std::vector<Topic>& all_topics();

/// A topic's file defines one of these, so that no list has to name it.
struct Registered {
  explicit Registered(const Topic& topic) { all_topics().push_back(topic); }
};

/// Indices are below 2^24, so floats hold them.
template <class T>
Tensor tensor_of(const Array<T>& array) {
  return {{array.rows(), array.cols()}, {array.begin(), array.end()}};
}

/// Adds "workload/work/ours", and "workload/work/one_thread" beside it.
void add_with_one_thread(Suite& suite, const std::string& work, const std::function<Work(Context&)>& prepare);

/// Beside the work on `cloud`, adds "tenfold", on a cloud of ten copies, and "ten_clouds", on the copies one
/// by one. Those two leave the cache alike, where one cloud may stay in it.
void add_ten_times(const std::string& work, const Array<float>& cloud,
                   const std::function<Work(const Array<float>&)>& prepare);

/// For the village, adds "awkward/work/kind" for each kind of cloud.
void add_awkward(const Workload& workload, const std::string& work,
                 const std::function<Work(const Array<float>&)>& prepare);

/// Writes "workload_topic.safetensors" to the scratch folder, for each workload.
void export_topic(Suite& suite, const Topic& topic);

}  // namespace kpconv::bench
