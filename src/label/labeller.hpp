#pragma once

/// Running a network over raw points.

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "core/context_state.hpp"
#include "label/tiles/cover.hpp"
#include "net/run/pyramid.hpp"

namespace kpconv {

/// Where a piece's results go, by the rows of its scan. Points that it does not own get -1 and zeros.
struct Labels {
  View<int32_t> classes;      ///< Indices into the model's.
  View<float> probabilities;  ///< Optional.
  View<float> heights;        ///< Optional. `SquareSteps` fills it.
};

/// Throws for a model that labels no points and for wrong options, and warns of what may mislead.
void check_labelling(const detail::ContextState& context, const Network& network,
                     const SegmentOptions& options, bool heights);

/// Whether each square needs its `SquareSteps`.
bool needs_steps(const ModelInfo& model, bool heights);

/// The squares that can be labelled apart, each from the points within the margin.
SquareGrid grid_of(const Network& network, const SegmentOptions& options, bool heights);

void add_to_estimate(detail::ContextState& context, const Network& network, const Piece& piece,
                     LimitEstimate& estimate);

std::shared_ptr<const Network> with_limits(const Network& network, const LimitEstimate& estimate);

/// The network must know its neighbour limits. `report` gets the points done so far, on the caller's thread.
void label(detail::ContextState& context, const std::shared_ptr<const Network>& network,
           const SegmentOptions& options, std::span<const Piece> pieces, std::span<const Labels> results,
           const std::function<void(int64_t)>& report);

}  // namespace kpconv
