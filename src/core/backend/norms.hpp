#pragma once

#include "core/backend/arrays.hpp"

namespace kpconv {

/// The mean and the biased variance of each group of adjacent channels, over all rows, as the two rows of
/// `moments`. It is as exact as two passes, and gives zeros for no rows.
struct MeasureGroupsArgs {
  Features features;
  View<float> moments;
};

/// Moves the running values, each `[1, C]`, toward the mean and the unbiased variance of `rows` rows.
struct TrackMomentsArgs {
  View<const float> moments;
  int64_t rows;
  float momentum;
  View<float> running_mean;
  View<float> running_variance;
};

/// From the biased variance of two rows or more to the unbiased one.
inline float unbiasing(int64_t rows) {
  return static_cast<float>(static_cast<double>(rows) / static_cast<double>(rows - 1));
}

/// `leaky_relu((x - mean) / sqrt(variance + epsilon) * weight + bias + residual, negative_slope)`. Every part
/// but x is optional, so this is also a plain bias, sum or activation.
struct Normalization {
  Features features;
  View<const float> moments;  ///< `[2, groups]`: means, then variances. A batch norm's groups are channels.
  bool measured = false;  ///< Whether they are those of `features`, so that a gradient flows through them.
  float epsilon = 0;
  View<const float> weight;  ///< `[1, C]`
  View<const float> bias;    ///< `[1, C]`
  Features residual;
  float negative_slope = 1;
};

struct NormalizeArgs {
  Normalization norm;
  FeaturesOut out;  ///< May be the features or the residual.
};

struct NormalizeBackwardArgs {
  Normalization norm;  ///< The residual is not read, and the features only with a weight or moments.
  /// What `normalize` gave, or absent if the slope is 1. The slope applies where it is not above 0.
  Features result;
  Features gradient;
  /// One target that does not add may be `gradient` itself.
  struct {
    Target features;
    Target residual;
    View<float> weight;
    View<float> bias;
  } out;

  bool flows_through_moments() const {
    return norm.measured && norm.moments.present() && out.features.values.present();
  }
};

class NormOps {
 public:
  virtual ~NormOps() = default;
  virtual void measure_groups(const MeasureGroupsArgs& args) = 0;
  virtual void track_moments(const TrackMomentsArgs& args) = 0;
  virtual void normalize(const NormalizeArgs& args) = 0;
  virtual void normalize_backward(const NormalizeBackwardArgs& args) = 0;
};

}  // namespace kpconv
