#include "train/learner.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/views.hpp"

namespace kpconv {
namespace {

constexpr double first_beta = 0.9;
constexpr double second_beta = 0.99;
constexpr double epsilon = 1e-8;
constexpr double warm_up = 0.03;

/// Kernel points that move as fast as the weights learn soon leave the data, where they get no gradient.
constexpr double offset_rate_factor = 0.1;

constexpr const char* first_moment_prefix = "first_moment/";
constexpr const char* second_moment_prefix = "second_moment/";

/// A class that is rarer than this in a step weighs no more for it.
constexpr double min_share = 0.05;

/// They make the loss a weighted mean over the labelled points of all passes.
std::vector<float> class_weights(const std::vector<Samples>& passes, double balance) {
  std::vector<double> points(passes[0].class_points.size());
  for (const Samples& samples : passes)
    std::ranges::transform(points, samples.class_points, points.begin(), std::plus());
  const double all = std::max(1.0, std::accumulate(points.begin(), points.end(), 0.0));
  const auto weight = [&](double count) { return std::pow(std::max(count / all, min_share), -balance); };
  double total = 0;
  for (const double count : points) total += count * weight(count);
  for (const Samples& samples : passes)
    total += weight(std::ranges::max(points)) * static_cast<double>(samples.set_points);
  std::vector<float> weights;
  for (const double count : points)
    weights.push_back(static_cast<float>(weight(count) / std::max(total, 1.0)));
  return weights;
}

/// A set weighs as the lightest of its classes.
std::vector<float> set_weights(std::span<const std::vector<int32_t>> sets,
                               const std::vector<float>& class_weights) {
  std::vector<float> rows(sets.size() * class_weights.size());
  for (size_t set = 0; set < sets.size(); ++set) {
    float weight = INFINITY;
    for (const int32_t member : sets[set]) weight = std::min(weight, class_weights[member]);
    for (const int32_t member : sets[set]) rows[set * class_weights.size() + member] = weight;
  }
  return rows;
}

}  // namespace

Learner::Learner(Backend& backend, const Network& network,
                 const std::map<std::string, Tensor>& optimizer_state)
    : backend_(backend), network_(network), pass_(backend, network, {network.last_node()}) {
  for (const auto& entry : pass_.parameters()) {
    const Parameter& parameter = entry.second;
    if (!parameter.trained) continue;
    const auto moment = [&](const char* prefix) {
      std::vector<float> values(parameter.values.size());
      if (!optimizer_state.empty()) {
        const auto stored = optimizer_state.find(prefix + entry.first);
        if (stored == optimizer_state.end() || stored->second.values.size() != values.size()) {
          fail(ErrorCode::invalid_file, "the checkpoint's tensor '{}{}' is missing or misshapen", prefix,
               entry.first);
        }
        values = stored->second.values;
      }
      return upload(backend, view_of(values, parameter.values.cols()));
    };
    trained_[entry.first] = {moment(first_moment_prefix), moment(second_moment_prefix)};
  }
  for (const Node& node : network.nodes) {
    if (node.op != Op::deformable_convolution) continue;
    for (int source = node.inputs[1]; source != 0 && source != node.inputs[0];
         source = network.nodes[source].inputs[0]) {
      for (const auto& [role, name] : network.nodes[source].tensors) {
        if (trained_.contains(name)) trained_[name].rate_factor = offset_rate_factor;
      }
    }
  }
}

void Learner::step(const std::vector<Samples>& passes, int64_t number, const Settings& settings) {
  const auto steps = static_cast<double>(number);
  // Until the usual momentum takes over, the running statistics weigh the latest steps most.
  const double min_momentum = settings.fresh_norms ? 10 / (steps + 9) : 0;
  const std::vector<float> weights = class_weights(passes, settings.balance);
  pass_.forget_gradients();
  for (const Samples& samples : passes) {
    pass_.forward(samples.batch(), samples.features, network_.info.neighbor_limits,
                  {true, static_cast<float>(min_momentum)}, samples.pyramid ? &*samples.pyramid : nullptr);
    for (const auto& [factor, labels] : samples.labels) {
      std::vector<float> scaled = weights;
      for (float& weight : scaled) weight *= static_cast<float>(factor);
      pass_.seed_loss(labels, scaled);
    }
    if (samples.set_points > 0) {
      const std::vector<float> sets = set_weights(samples.sets, weights);
      pass_.seed_set_loss(samples.set_of_point, view_of(sets, std::ssize(weights)));
    }
    pass_.backward(false);
  }

  const double first_correction = 1 - std::pow(first_beta, steps);
  const double second_correction = std::sqrt(1 - std::pow(second_beta, steps));
  for (auto& [name, trained] : trained_) {
    Parameter& parameter = pass_.parameters().at(name);
    if (parameter.gradient.size() == 0) continue;
    const double rate = settings.rate * trained.rate_factor;
    const bool decays = network_.tensors.at(name).shape.size() > 1;
    backend_.training->adam_step({{.first_beta = static_cast<float>(first_beta),
                                   .second_beta = static_cast<float>(second_beta),
                                   .decay = static_cast<float>(decays ? 1 - rate * settings.weight_decay : 1),
                                   .rate = static_cast<float>(rate * second_correction / first_correction),
                                   .epsilon = static_cast<float>(epsilon * second_correction)},
                                  parameter.gradient,
                                  trained.first_moment,
                                  trained.second_moment,
                                  parameter.values});
  }
}

std::map<std::string, Tensor> Learner::tensors() {
  std::map<std::string, Tensor> tensors;
  for (auto& [name, parameter] : pass_.parameters()) {
    tensors[name] = {network_.tensors.at(name).shape, download(backend_, parameter.values.view())};
  }
  return tensors;
}

std::map<std::string, Tensor> Learner::optimizer_state() {
  std::map<std::string, Tensor> state;
  for (auto& [name, trained] : trained_) {
    const std::vector<int64_t>& shape = network_.tensors.at(name).shape;
    state[first_moment_prefix + name] = {shape, download(backend_, trained.first_moment.view())};
    state[second_moment_prefix + name] = {shape, download(backend_, trained.second_moment.view())};
  }
  return state;
}

double scheduled_rate(double done) {
  return std::min(0.05 + done / warm_up, (1 + std::cos(std::numbers::pi * done)) / 2);
}

}  // namespace kpconv
