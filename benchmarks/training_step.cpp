#include "training_step.hpp"

#include <algorithm>
#include <cmath>

namespace kpconv::bench {
namespace {

constexpr Learner::Settings settings{.rate = 1e-4};

/// Also sets the network's input radius, to one that holds all of the data from any centre.
std::unique_ptr<TrainingData> data_under_crop(Suite& suite, const Workload& w, Network& network) {
  const Array<float> crop_middle = crop_of(w.whole, 1);
  const auto distance = [&](const float* point) {
    return std::hypot(point[0] - crop_middle(0, 0), point[1] - crop_middle(0, 1),
                      point[2] - crop_middle(0, 2));
  };
  std::vector<float> distances(w.whole.rows());
  for (int64_t row = 0; row < w.whole.rows(); ++row) distances[row] = distance(&w.whole(row));
  std::ranges::nth_element(distances, distances.begin() + crop_size);
  const float reach = distances[crop_size];
  network.info.input_radius = 2.1 * reach;

  std::vector<double> points;
  std::vector<int32_t> codes;
  for (int64_t row = 0; row < w.raw.rows(); ++row) {
    if (distance(&w.raw(row)) >= reach) continue;
    points.insert(points.end(), &w.raw(row), &w.raw(row) + 3);
    const double cells_above = (w.raw(row, 2) - crop_middle(0, 2)) / w.cell;
    codes.push_back(network.info.classes[cells_above < 0 ? 0 : cells_above < 8 ? 1 : 2].code);
  }
  auto data = std::make_unique<TrainingData>(suite.scratch, network.info);
  data->begin_file(false);
  data->add(suite.one_thread, Scan({points.data(), std::ssize(codes), 3}, nullptr, network.info), codes);
  std::vector<ClassGroup> classes;
  for (const ClassInfo& entry : network.info.classes) classes.push_back({{entry.code}});
  data->divide(classes, 0);
  return data;
}

}  // namespace

TrainingStep::TrainingStep(Suite& suite, const Workload& workload)
    : context_(suite.context),
      network_(suite.network(workload, "narrow")),
      data_(data_under_crop(suite, workload, network_)),
      sampler_(*data_, network_,
               {.scale = 1, .stretch = 1, .noise = 0.05, .thinning = 1, .tilt = 0.1, .warp = 0}, 0) {}

double TrainingStep::run() {
  Backend& backend = state_of(context_).backend();
  if (!learner_) learner_.emplace(backend, network_, std::map<std::string, Tensor>());
  std::vector<Samples> passes;
  passes.emplace_back(backend, sample(), network_.info);
  learner_->step(passes, ++steps_, settings);
  return learner_->loss();
}

}  // namespace kpconv::bench
