#include "suite.hpp"

#include <malloc.h>

#include <fstream>

#include "core/context_state.hpp"
#include "core/views.hpp"
#include "gpu/device_memory.hpp"
#include "net/file/model_file.hpp"
#include "training_step.hpp"

namespace kpconv::bench {
namespace {

int64_t status_bytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != key) {
  }
  int64_t kilobytes = 0;
  require(static_cast<bool>(status >> kilobytes), "/proc/self/status has no {}", key);
  return 1024 * kilobytes;
}

int64_t rise_during(const std::function<void()>& work) {
  malloc_trim(0);
  require(static_cast<bool>(std::ofstream("/proc/self/clear_refs") << "5" << std::flush),
          "cannot reset the peak");
  const int64_t before = status_bytes("VmRSS:");
  work();
  return status_bytes("VmHWM:") - before;
}

}  // namespace

Suite::Suite(const std::filesystem::path& data, const std::filesystem::path& standard_model,
             std::filesystem::path scratch_folder, const ContextOptions& options)
    : context(options),
      one_thread(ContextOptions{.device = "cpu", .threads = 1}),
      fast(
          ContextOptions{.device = options.device, .threads = options.threads, .precision = Precision::fast}),
      workloads(load_workloads(one_thread, data)),
      scratch(std::move(scratch_folder)),
      base_(*network_of(Model::load(standard_model))) {
  std::filesystem::create_directories(scratch);
}

Network Suite::network(const Workload& workload, const std::string& width) const {
  return standard_network(base_, workload, width == "wide" ? 4 : 1);
}

std::filesystem::path Suite::model_file(const Workload& workload, const std::string& width) const {
  return scratch / fmt::format("{}_{}.safetensors", workload.name, width);
}

const Model& Suite::model(const Workload& workload, const std::string& width) {
  const std::filesystem::path file = model_file(workload, width);
  if (!models_.contains(file)) {
    write_model_file(network(workload, width), file);
    models_.emplace(file, Model::load(file));
  }
  return models_.at(file);
}

const Layer& Suite::layer(const Workload& workload, int64_t channels) {
  return layers_.try_emplace({workload.name, channels}, one_thread, base_, workload, channels).first->second;
}

int64_t convolution_device_bytes(Suite& suite, const Workload& workload, int64_t channels) {
  const Layer& layer = suite.layer(workload, channels);
  Context context(state_of(suite.context).options);
  auto* pool = dynamic_cast<gpu::DeviceMemory*>(state_of(context).backend().allocator().get());
  require(pool != nullptr, "{} has no device memory", context.device().id);
  const auto points = context.to_device(workload.crop.view());
  const auto table = context.to_device(layer.table.view());
  const auto features = context.to_device(layer.features.view());
  const auto kernel_points = context.to_device(layer.kernel_points.view());
  const auto weights = context.to_device(layer.weights.view());
  const size_t before = pool->peak_bytes();
  convolve(context, points, points, table, features, kernel_points, weights, workload.extent());
  return static_cast<int64_t>(pool->peak_bytes() - before);
}

int64_t peak_bytes(Suite& suite, const Workload& workload, const std::string& work) {
  if (work == "training") {
    TrainingStep step(suite, workload);
    return rise_during([&] { step.run(); });
  }
  const Model& model = suite.model(workload, work);
  const Array<float> features = ones(crop_size);
  // A pass over one point packs the weights.
  model.forward(suite.context, {workload.crop.data(), 1, 3}, {features.data(), 1, 1});
  return rise_during([&] { model.forward(suite.context, workload.crop, features); });
}

}  // namespace kpconv::bench
