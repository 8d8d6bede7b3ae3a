#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/context_state.hpp"
#include "net/run/passes.hpp"

namespace kpconv {

/// The steps that give some of a network's nodes, compiled and packed for one back end. Every array of a pass
/// is in the back end's memory.
class Executor {
 public:
  Executor(Backend& backend, const Network& network, std::vector<int> results);

  /// The context's executor for these nodes of the network, made on first use.
  static Executor& of(detail::ContextState& context, const std::shared_ptr<const Network>& network,
                      std::span<const int> results);

  /// The same for the logits.
  static Executor& of(detail::ContextState& context, const std::shared_ptr<const Network>& network);

  /// One forward pass of an executor with one result, which is not the input.
  void run(const Batch& batch, View<const float> features, const std::vector<int>& limits,
           View<float> result);

  /// One forward pass that shows `read` each result in turn.
  using Reader = std::function<void(int node, View<const float> value, const Geometry& geometry)>;
  void run(const Batch& batch, View<const float> features, const std::vector<int>& limits,
           const Reader& read);

 private:
  /// What a step needs on the device.
  struct Constants {
    PackedMatrix packed;
    Array<float> weights;  ///< Of the steps that have no GEMM.
    Array<float> bias;
    Array<float> kernel_points;
  };

  void run_step(const Step& step, const Constants& constants);
  void normalize(const Step& step, Normalization norm, View<float> out);
  KernelGeometry kernel(const Step& step, const Constants& constants);
  View<const int32_t> table(int index);
  View<const float> value(int index) const;
  View<float> output_of(const Step& step);
  View<float> room_for(int value);
  void release();

  Backend& backend_;
  std::vector<int> results_;
  Program program_;
  std::vector<Constants> constants_;

  // The pass under way. It lives here so that a warm pass allocates nothing.
  View<const float> features_;
  View<float> result_;
  Geometry geometry_;
  std::vector<std::optional<ClosestLinks>> links_;
  std::vector<Array<float>> values_;
};

}  // namespace kpconv
