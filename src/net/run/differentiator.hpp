#pragma once

#include <list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "net/run/tape.hpp"

namespace kpconv {

/// A network's tensor on the device, with its last axis as the columns.
struct Parameter {
  Array<float> values;
  bool trained = false;   ///< Kernel points and running statistics are not.
  Array<float> gradient;  ///< Empty until a backward pass reaches it.
};

struct NormMode {
  bool batch_statistics = true;  ///< Whether batch norms measure the batch, and move their running values.
  float min_momentum = 0;
};

/// Runs a network forward, keeping what its gradients need, and then backward. Every array is in the back
/// end's memory, and the network outlives this.
class Differentiator {
 public:
  /// Gradients will start from the nodes `results`.
  Differentiator(Backend& backend, const Network& network, const std::vector<int>& results);

  std::map<std::string, Parameter>& parameters() { return parameters_; }

  /// The batch, the features and the batch's `pyramid`, if it is built already, must stay alive until
  /// `backward` returns.
  void forward(const Batch& batch, View<const float> features, const std::vector<int>& limits, NormMode mode,
               const Pyramid* pyramid = nullptr);
  View<const float> value(int index) const;

  /// Adds to the gradient of one of the results.
  void seed(int node, Array<float> gradient) { accumulate(gradients_[node], std::move(gradient)); }

  /// Seeds the logits with the gradient of the cross-entropy, and makes `backward` add the regularisers.
  /// `labels` holds logits' indices. The rows are summed, each with its class's weight.
  void seed_loss(View<const int32_t> labels, const std::vector<float>& weights);
  /// The same for `SetCrossEntropyArgs`, whose `sets` are here in host memory.
  void seed_set_loss(View<const int32_t> set_of_rows, View<const float> sets);

  /// Adds to each trained parameter's gradient, and ends the pass. Returns the input's, if that is wanted.
  Array<float> backward(bool of_input);

  /// The sum over the passes since the gradients were forgotten. Waits for the device.
  double loss();
  void forget_gradients();

 private:
  struct LossTerm {
    Array<float> values;
    std::vector<double> weights;
  };

  // differentiator.cpp
  Parameter& parameter(const Node& node, const char* role) { return parameters_.at(node.tensors.at(role)); }
  Array<float> room_for(int value);
  KernelGeometry kernel(const TapeStep& step);
  Convolution convolution(const TapeStep& step);
  Depthwise depthwise(const TapeStep& step);
  const ClosestLinks& links(const TapeStep& step);
  Normalization normalization(const TapeStep& step);
  View<const float> linear_weight(const TapeStep& step, Array<float>& room);
  void measure(const TapeStep& step);
  void run(const TapeStep& step, View<float> out);
  void release();

  // differentiator_backward.cpp
  void accumulate(Array<float>& total, Array<float> part);
  Array<float> like(View<const float> shape) { return backend_.allocate<float>(shape.rows, shape.cols); }
  Target target(int value);
  const Cells& readers(const TableSpec& table);
  void run_backward(const TapeStep& step, Array<float> gradient);
  void convolution_backward(const TapeStep& step, View<const float> gradient);
  void linear_backward(const TapeStep& step, View<const float> gradient);
  void normalization_backward(const TapeStep& step, Array<float> gradient);

  Backend& backend_;
  const Network& network_;
  Tape tape_;
  std::map<std::string, Parameter> parameters_;

  // The pass under way.
  NormMode mode_;
  bool of_input_ = false;
  View<const float> features_;
  Geometry geometry_;
  std::vector<Array<float>> values_;
  std::vector<Array<float>> moments_;  ///< By the value that they normalise into.
  std::vector<Array<float>> gradients_;
  Array<float> joined_gradient_;  ///< Of a weight that two steps share.
  std::list<std::pair<TableSpec, Cells>> readers_;
  std::list<std::pair<LinkSpec, ClosestLinks>> links_;
  std::vector<LossTerm> loss_terms_;
};

}  // namespace kpconv
