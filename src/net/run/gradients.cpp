#include <kpconv/gradients.hpp>

#include "net/run/checked_batch.hpp"
#include "net/run/differentiator.hpp"

namespace kpconv {
namespace {

/// `seed` gives the nodes `results` their gradients.
ModelGradients differentiate(Context& context, const Model& model, View<const float> points,
                             View<const float> features, const GradientOptions& options,
                             const std::vector<int>& results,
                             const std::function<void(Differentiator&)>& seed) {
  const Network& network = *network_of(model);
  const CheckedBatch input(state_of(context), network, points, features, options.lengths);
  Differentiator pass(state_of(context).backend(), network, results);
  pass.forward(input.batch(), input.features(), input.limits(), {options.batch_statistics});
  seed(pass);
  const Array<float> of_input = pass.backward(true);
  ModelGradients gradients{pass.loss(), copy_for_caller(context, points.memory, of_input)};
  for (const auto& [name, parameter] : pass.parameters()) {
    if (parameter.gradient.size() > 0)
      gradients.tensors[name] = copy_for_caller(context, points.memory, parameter.gradient);
  }
  return gradients;
}

}  // namespace

ModelGradients loss_gradients(Context& context, const Model& model, View<const float> points,
                              View<const float> features, View<const int32_t> labels,
                              const GradientOptions& options) try {
  Backend& backend = state_of(context).backend();
  check_matrix(backend, labels, "the labels", logit_rows(model.info(), points.rows, options.lengths), 1);
  const Input<int32_t> targets(backend, labels);
  const int64_t classes = std::ssize(model.info().classes);
  int64_t labelled = 0;
  int64_t row = 0;
  for (const int32_t label : download(backend, *targets)) {
    require(label >= -1 && label < classes,
            "the label of row {} is {}; it must be -1 or the index of one of {} logits", row, label, classes);
    labelled += label >= 0;
    ++row;
  }
  const std::vector<float> weights(classes, 1 / static_cast<float>(std::max<int64_t>(labelled, 1)));
  return differentiate(context, model, points, features, options, {network_of(model)->last_node()},
                       [&](Differentiator& pass) { pass.seed_loss(*targets, weights); });
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory for the gradients of {} points", points.rows);
}

ModelGradients layer_gradients(Context& context, const Model& model, View<const float> points,
                               View<const float> features,
                               const std::map<std::string, View<const float>>& of_layers,
                               const GradientOptions& options) try {
  Backend& backend = state_of(context).backend();
  require(!of_layers.empty(), "no layer's gradient was given");
  std::vector<int> nodes;
  nodes.reserve(of_layers.size());
  for (const auto& [name, gradient] : of_layers) nodes.push_back(layer_named(*network_of(model), name));
  return differentiate(context, model, points, features, options, nodes, [&](Differentiator& pass) {
    auto node = nodes.begin();
    for (const auto& [name, gradient] : of_layers) {
      const View<const float> value = pass.value(*node);
      check_matrix(backend, gradient, fmt::format("the gradient of '{}'", name), value.rows, value.cols);
      pass.seed(*node++, upload(backend, gradient));
    }
  });
} catch (const std::bad_alloc&) {
  fail(ErrorCode::out_of_memory, "out of memory for the gradients of {} points", points.rows);
}

}  // namespace kpconv
