#pragma once

/// Gradients of a whole network. The arguments are those of `Model::forward`, and results live where `points`
/// does. The same input on the same device gives the same bits. A wrong shape, label or name throws `Error`
/// with `invalid_argument`, and the other rules of <kpconv/kpconv.hpp> hold.

#include <cstdint>
#include <map>
#include <string>

#include <kpconv/model.hpp>

namespace kpconv {

/// The batch, and how the pass treats it.
struct GradientOptions {
  Lengths lengths;
  /// Whether batch norms use the batch's own mean and variance, as in training, or their running values.
  bool batch_statistics = true;
};

/// A loss's gradients by the input features and by the model's tensors.
struct ModelGradients {
  double loss = 0;        ///< Where labels were given.
  Array<float> features;  ///< `[N, C]`
  /// By the name of each weight and bias that has an effect. A tensor's last axis gives the columns.
  std::map<std::string, Array<float>> tensors;
};

/// The gradients of the mean cross-entropy plus the deformable layers' regularisers. `labels` has one column
/// and a row for each row of the logits, and holds the index of the right logit, or -1 to leave the row out.
/// A backbone throws `model_mismatch`.
KPCONV_API ModelGradients loss_gradients(Context& context, const Model& model, View<const float> points,
                                         View<const float> features, View<const std::int32_t> labels,
                                         const GradientOptions& options = {});

/// The gradients of any loss, given its gradient for some of `Model::layers`, each in the shape that
/// `Model::compute` gives.
KPCONV_API ModelGradients layer_gradients(Context& context, const Model& model, View<const float> points,
                                          View<const float> features,
                                          const std::map<std::string, View<const float>>& of_layers,
                                          const GradientOptions& options = {});

}  // namespace kpconv
