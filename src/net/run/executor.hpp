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

  /// Under `Precision::half`, keeps in float16 each value that only typed kernels touch. The context must
  /// outlive it.
  void follow_precision(const detail::ContextState& context);
  bool is_half() const { return half_context_ != nullptr; }

  /// Whether typed kernels do all of a pass, which can then run with `Capacities`.
  bool can_record(const std::vector<int>& limits) const;

  /// One forward pass of an executor with one result, which is not the input. One with `capacities` leaves an
  /// overflow in their status. Any other that overflows float16 runs again in float32.
  void run(const Batch& batch, View<const float> features, const std::vector<int>& limits, View<float> result,
           Capacities capacities = {});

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

  bool is_typed(const Step& step, const std::vector<int>& limits) const;
  void choose_types(bool half, const std::vector<int>& limits);
  void run_steps();
  void run_checked_steps(const std::vector<int>& limits);
  void run_step(const Step& step, const Constants& constants);
  void normalize(const Step& step, Normalization norm, FeaturesOut out);
  KernelGeometry kernel(const Step& step, const Constants& constants);
  View<const int32_t> table(int index);
  Features value(int index) const;
  FeaturesOut output_of(const Step& step);
  FeaturesOut room_for(int value);
  void release();

  Backend& backend_;
  std::vector<int> results_;
  Program program_;
  std::vector<Constants> constants_;
  const detail::ContextState* half_context_ = nullptr;  ///< Hears of the first overflow.
  bool has_overflowed_ = false;

  // The pass under way. It lives here so that a warm pass allocates nothing.
  View<const float> features_;
  View<float> result_;
  Capacities capacities_;
  int32_t* status_ = nullptr;
  std::vector<ElementType> types_;
  Geometry geometry_;
  std::vector<std::optional<ClosestLinks>> links_;
  std::vector<Array<std::byte>> values_;
};

}  // namespace kpconv
