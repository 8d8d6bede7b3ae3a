#include <array>
#include <cmath>
#include <deque>

#include "c/handles.hpp"

using namespace kpconv;
using namespace kpconv::c;

struct kpconv_graph {
  Graph graph;
  std::deque<std::string> names{Graph::input};  ///< They never move, so the caller may keep pointers to them.
};

namespace {

/// `add(graph, input, name)` returns the new layer's name.
template <class Add>
kpconv_status add_layer(kpconv_graph* handle, const char* x, const char* name, const Add& add) {
  return guarded([&] {
    Graph& graph = required(handle, "the graph").graph;
    handle->names.push_back(add(graph, text(x, "a layer's input"), optional_text(name)));
  });
}

using Name = const std::string&;

Neighborhood neighborhood_of(double radius) {
  return radius == INFINITY ? Neighborhood{.nearest = true} : Neighborhood{radius};
}

GraphConvolution convolution_of(const kpconv_graph_convolution* given) {
  const auto options = read_options(&required(given, "the options"));
  GraphConvolution chosen{neighborhood_of(options.radius),
                          options.extent,
                          options.strided != 0,
                          influence_of(options.influence),
                          aggregation_of(options.aggregation),
                          options.count_normalized != 0};
  if (options.repulse_extent != nullptr) chosen.repulse_extent = *options.repulse_extent;
  if (options.fitting_power != nullptr) chosen.fitting_power = *options.fitting_power;
  return chosen;
}

View<const float> kernel_in(const kpconv_matrix* points) { return view(points, "the kernel points"); }
View<const float> weights_in(const kpconv_matrix* weights) { return view(weights, "the weights"); }

}  // namespace

kpconv_status kpconv_graph_create(const kpconv_graph_options* options, kpconv_graph** graph) {
  return give_handle(graph, [&] {
    const auto given = read_options(options);
    constexpr std::array tasks{Task::features, Task::segmentation, Task::classification};
    check_enum(given.task, KPCONV_TASK_CLASSIFICATION, "task");
    GraphOptions chosen{.task = tasks[given.task],
                        .cells = vector_of(&given.cells, "the cells"),
                        .neighbor_limits = vector_of(&given.neighbor_limits, "the neighbour limits"),
                        .classes = classes_of(given.classes),
                        .input_radius = given.input_radius};
    if (given.features.count != 0) chosen.features = features_of(given.features);
    return Graph(chosen);
  });
}

void kpconv_graph_destroy(kpconv_graph* graph) { delete graph; }

const char* kpconv_graph_last(const kpconv_graph* graph) {
  return graph == nullptr ? nullptr : graph->names.back().c_str();
}

kpconv_status kpconv_graph_convolve(kpconv_graph* graph, const char* x, const kpconv_matrix* kernel_points,
                                    const kpconv_matrix* weights, const kpconv_graph_convolution* options,
                                    const char* name) {
  return add_layer(graph, x, name, [&](Graph& to, Name input, Name as) {
    return to.convolve(input, kernel_in(kernel_points), weights_in(weights), convolution_of(options), as);
  });
}

kpconv_status kpconv_graph_convolve_deformable(kpconv_graph* graph, const char* x, const char* offsets,
                                               const kpconv_matrix* kernel_points,
                                               const kpconv_matrix* weights,
                                               const kpconv_graph_convolution* options, const char* name) {
  return add_layer(graph, x, name, [&](Graph& to, Name input, Name as) {
    return to.convolve_deformable(input, text(offsets, "the offsets"), kernel_in(kernel_points),
                                  weights_in(weights), convolution_of(options), as);
  });
}

kpconv_status kpconv_graph_convolve_depthwise(kpconv_graph* graph, const char* x, const char* attention,
                                              const kpconv_matrix* kernel_points,
                                              const kpconv_matrix* weights,
                                              const kpconv_graph_convolution* options, const char* name) {
  return add_layer(graph, x, name, [&](Graph& to, Name input, Name as) {
    return to.convolve_depthwise(input, optional_text(attention), kernel_in(kernel_points),
                                 weights_in(weights), convolution_of(options), as);
  });
}

kpconv_status kpconv_graph_linear(kpconv_graph* graph, const char* x, const kpconv_matrix* weights,
                                  const char* name) {
  return add_layer(graph, x, name,
                   [&](Graph& to, Name input, Name as) { return to.linear(input, weights_in(weights), as); });
}

kpconv_status kpconv_graph_bias(kpconv_graph* graph, const char* x, const kpconv_matrix* values,
                                const char* name) {
  return add_layer(graph, x, name, [&](Graph& to, Name input, Name as) {
    return to.bias(input, view(values, "the bias"), as);
  });
}

kpconv_status kpconv_graph_batch_norm(kpconv_graph* graph, const char* x, const kpconv_matrix* running_mean,
                                      const kpconv_matrix* running_variance, double momentum,
                                      const kpconv_norm_options* options, const char* name) {
  return add_layer(graph, x, name, [&](Graph& to, Name input, Name as) {
    const NormOptions norm = norm_options(options);
    return to.batch_norm(input,
                         {norm.weights, norm.bias, view(running_mean, "the running mean"),
                          view(running_variance, "the running variance"), norm.epsilon, momentum},
                         as);
  });
}

kpconv_status kpconv_graph_group_norm(kpconv_graph* graph, const char* x, int32_t groups,
                                      const kpconv_norm_options* options, const char* name) {
  return add_layer(graph, x, name, [&](Graph& to, Name input, Name as) {
    const NormOptions norm = norm_options(options);
    return to.group_norm(input, groups, norm.weights, norm.bias, norm.epsilon, as);
  });
}

kpconv_status kpconv_graph_leaky_relu(kpconv_graph* graph, const char* x, double negative_slope,
                                      const char* name) {
  return add_layer(graph, x, name,
                   [&](Graph& to, Name input, Name as) { return to.leaky_relu(input, negative_slope, as); });
}

kpconv_status kpconv_graph_add(kpconv_graph* graph, const char* a, const char* b, const char* name) {
  return add_layer(graph, a, name, [&](Graph& to, Name input, Name as) {
    return to.add(input, text(b, "a layer's input"), as);
  });
}

kpconv_status kpconv_graph_concat(kpconv_graph* graph, const char* a, const char* b, const char* name) {
  return add_layer(graph, a, name, [&](Graph& to, Name input, Name as) {
    return to.concat(input, text(b, "a layer's input"), as);
  });
}

kpconv_status kpconv_graph_max_pool(kpconv_graph* graph, const char* x, double radius, kpconv_padding padding,
                                    const char* name) {
  return add_layer(graph, x, name, [&](Graph& to, Name input, Name as) {
    return to.max_pool(input, neighborhood_of(radius), padding_of(padding), as);
  });
}

kpconv_status kpconv_graph_cell_pool(kpconv_graph* graph, const char* x, const char* name) {
  return add_layer(graph, x, name, [&](Graph& to, Name input, Name as) { return to.cell_pool(input, as); });
}

kpconv_status kpconv_graph_nearest_upsample(kpconv_graph* graph, const char* x, const char* name) {
  return add_layer(graph, x, name,
                   [&](Graph& to, Name input, Name as) { return to.nearest_upsample(input, as); });
}

kpconv_status kpconv_graph_cell_upsample(kpconv_graph* graph, const char* x, const char* name) {
  return add_layer(graph, x, name,
                   [&](Graph& to, Name input, Name as) { return to.cell_upsample(input, as); });
}

kpconv_status kpconv_graph_global_average(kpconv_graph* graph, const char* x, const char* name) {
  return add_layer(graph, x, name,
                   [&](Graph& to, Name input, Name as) { return to.global_average(input, as); });
}

kpconv_status kpconv_graph_model(const kpconv_graph* graph, const kpconv_strings* outputs,
                                 kpconv_model** model) {
  return give_handle(
      model, [&] { return required(graph, "the graph").graph.model(strings_of(outputs, "the outputs")); });
}
