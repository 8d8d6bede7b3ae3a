#pragma once

#include "label/airborne/surroundings.hpp"
#include "label/labeller.hpp"

namespace kpconv {

/// What comes before and after the network for the points of one square and its margin, where the model is
/// airborne or heights are wanted. Before: noise is hidden, strips are aligned, and the features are
/// computed. After: what the land contradicts is corrected, and heights above it are measured and split
/// vegetation and noise.
class SquareSteps {
 public:
  /// The scan's points are finite and in metres. The references outlive this.
  SquareSteps(const Threads& threads, const ModelInfo& model, const GridSquare& square, const Scan& scan);

  /// For an airborne model. `signals` holds each point's `airborne::Signal`, and `positions` is what the scan
  /// reads, in which noise gets a height of NaN.
  void prepare(View<double> positions, View<const double> signals, double margin,
               const airborne::Surroundings& surroundings);

  Piece piece() const { return {prepared_ ? &*prepared_ : &scan_, square_, true}; }

  /// Corrects what the network gave the piece, and fills in the heights if they are present.
  void finish(const SegmentOptions& options, const Labels& labels) const;

 private:
  void drain_fields(const PointPasses& passes, const Labels& labels) const;
  Raster<float> skyline(const PointPasses& passes, const Labels& labels) const;
  void remove_spikes(const PointPasses& passes, const Labels& labels) const;

  const Threads& threads_;
  const ModelInfo& model_;
  GridSquare square_;
  const Scan& scan_;
  LocalFrame frame_;
  Array<float> points_;                                          ///< In the frame. Noise is left out.
  std::vector<std::pair<int32_t, std::array<float, 3>>> noise_;  ///< Rows and positions.
  float land_ = no_height;  ///< The lowest ground that the relief suggests.
  Array<float> features_;
  std::optional<Scan> prepared_;
};

}  // namespace kpconv
