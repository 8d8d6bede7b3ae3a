#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "workloads.hpp"

namespace kpconv::bench {

/// What all benchmarks share. Models and layers are made on first use, so that a filtered run starts quickly.
class Suite {
 public:
  Suite(const std::filesystem::path& data, const std::filesystem::path& standard_model,
        std::filesystem::path scratch_folder, const ContextOptions& options);

  /// `width` is "narrow" or "wide".
  Network network(const Workload& workload, const std::string& width) const;
  std::filesystem::path model_file(const Workload& workload, const std::string& width) const;
  const Model& model(const Workload& workload, const std::string& width);
  const Layer& layer(const Workload& workload, int64_t channels);

  Context context;
  Context one_thread;
  Context fast;  ///< As `context`, with that precision.
  std::vector<Workload> workloads;
  std::filesystem::path scratch;

 private:
  Network base_;
  std::map<std::filesystem::path, Model> models_;
  std::map<std::pair<std::string, int64_t>, Layer> layers_;
};

/// The device memory that one convolution of the crop takes beyond its inputs, its output included.
int64_t convolution_device_bytes(Suite& suite, const Workload& workload, int64_t channels);

/// The bytes by which work on the crop raises this process's resident memory, weights apart. It is a "narrow"
/// or "wide" forward pass, or a "training" step.
int64_t peak_bytes(Suite& suite, const Workload& workload, const std::string& work);

}  // namespace kpconv::bench
