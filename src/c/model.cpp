#include "c/handles.hpp"
#include "core/fail.hpp"

using namespace kpconv;
using namespace kpconv::c;

namespace {

View<const float> points_in(const kpconv_matrix* points) { return view(points, "the points"); }
View<const float> features_in(const kpconv_matrix* features) { return view(features, "the features"); }

GradientOptions gradient_options(const kpconv_gradient_options* given) {
  const auto options = read_options(given);
  return {vector_of(&options.lengths, "the lengths"), options.running_statistics == 0};
}

kpconv_model_gradients gradients_of(Storage& storage, ModelGradients gradients) {
  const auto named = [&](auto& tensor) {
    return kpconv_named_matrix{storage.text(tensor.first), storage.matrix(std::move(tensor.second))};
  };
  return {gradients.loss, storage.matrix(std::move(gradients.features)),
          storage.list<kpconv_named_matrices>(gradients.tensors, named)};
}

}  // namespace

kpconv_status kpconv_model_load(const char* path, const kpconv_model_options* options, kpconv_model** model) {
  return give_handle(model, [&] {
    if (path == nullptr && options == nullptr) return Model::load();
    require(path != nullptr, "the bundled model takes no options; name a model, or leave them out");
    const auto given = read_options(options);
    return Model::load(path, {vector_of(&given.neighbor_limits, "the neighbour limits"),
                              classes_of(given.classes), features_of(given.features), given.cell,
                              given.groups, given.conv_radius, given.config != nullptr ? given.config : ""});
  });
}

void kpconv_model_destroy(kpconv_model* model) { delete model; }

kpconv_status kpconv_model_save(const kpconv_model* model, const char* path) {
  return guarded([&] { model_of(model).save(text(path, "the path")); });
}

kpconv_status kpconv_model_describe(const kpconv_model* model, const kpconv_model_info** result) {
  return give_result(result, [&](Storage& storage) { return storage.model_info(model_of(model).info()); });
}

kpconv_status kpconv_model_layers(const kpconv_model* model, const kpconv_layers** result) {
  return give_result(result, [&](Storage& storage) {
    return storage.list<kpconv_layers>(model_of(model).layers(), [&](const LayerInfo& layer) {
      return kpconv_layer{storage.text(layer.name), layer.level, layer.channels};
    });
  });
}

kpconv_status kpconv_model_cells(const kpconv_model* model, const kpconv_doubles** result) {
  return give_result(result,
                     [&](Storage& storage) { return storage.list<kpconv_doubles>(model_of(model).cells()); });
}

kpconv_status kpconv_model_forward(kpconv_context* context, const kpconv_model* model,
                                   const kpconv_matrix* points, const kpconv_matrix* features,
                                   const kpconv_int64s* lengths, const kpconv_matrix* out) {
  return guarded([&] {
    model_of(model).forward(InUse(context), points_in(points), features_in(features),
                            vector_of(lengths, "the lengths"), view(out, "the output"));
  });
}

kpconv_status kpconv_model_compute(kpconv_context* context, const kpconv_model* model,
                                   const kpconv_matrix* points, const kpconv_matrix* features,
                                   const kpconv_int64s* lengths, const kpconv_strings* names,
                                   const kpconv_layer_outputs** result) {
  return give_result(result, [&](Storage& storage) {
    std::vector<LayerOutput> layers =
        model_of(model).compute(InUse(context), points_in(points), features_in(features),
                                vector_of(lengths, "the lengths"), strings_of(names, "the names"));
    return storage.list<kpconv_layer_outputs>(layers, [&](LayerOutput& layer) {
      return kpconv_layer_output{storage.text(layer.name), storage.matrix(std::move(layer.features)),
                                 storage.matrix(std::move(layer.points)),
                                 storage.list<kpconv_int64s>(layer.lengths)};
    });
  });
}

kpconv_status kpconv_model_loss_gradients(kpconv_context* context, const kpconv_model* model,
                                          const kpconv_matrix* points, const kpconv_matrix* features,
                                          const kpconv_matrix* labels, const kpconv_gradient_options* options,
                                          const kpconv_model_gradients** result) {
  return give_result(result, [&](Storage& storage) {
    return gradients_of(
        storage, loss_gradients(InUse(context), model_of(model), points_in(points), features_in(features),
                                view<int32_t>(labels, "the labels"), gradient_options(options)));
  });
}

kpconv_status kpconv_model_layer_gradients(kpconv_context* context, const kpconv_model* model,
                                           const kpconv_matrix* points, const kpconv_matrix* features,
                                           const kpconv_named_matrices* of_layers,
                                           const kpconv_gradient_options* options,
                                           const kpconv_model_gradients** result) {
  return give_result(result, [&](Storage& storage) {
    std::map<std::string, View<const float>> given;
    for (const kpconv_named_matrix& layer : vector_of(of_layers, "the layers' gradients")) {
      const bool is_new =
          given.emplace(text(layer.name, "a layer's name"), view(&layer.matrix, "a layer's gradient")).second;
      require(is_new, "layer '{}' has two gradients", layer.name);
    }
    return gradients_of(storage, layer_gradients(InUse(context), model_of(model), points_in(points),
                                                 features_in(features), given, gradient_options(options)));
  });
}
