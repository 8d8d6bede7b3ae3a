#pragma once

/// GEMMs in 16-bit integers, of which an x86 vector multiplies twice as many as of floats.
///
/// Each row of features and each column of weights is scaled to the length `fixed_point_norm`, so by
/// Cauchy-Schwarz no sum leaves 32 bits. Before that, each input's scale moves from the weights to the
/// features, or a channel with large values and small weights would take the others' bits.
///
/// Inputs i and i + inputs / 2 share a word, which is kept in a float's place.

#include "cpu/workspace.hpp"

namespace kpconv::cpu {

constexpr float fixed_point_norm = 32000;

/// One kernel point's weights.
template <class Float>
struct FixedPointMatrix {
  FixedPointMatrix(Float* data, const PackedMatrix& sizes)
      : input_scales(data), column_scales(data + sizes.inputs), words(column_scales + sizes.outputs) {}

  Float* input_scales;
  Float* column_scales;
  Float* words;  ///< In panels, as floats are.
};

/// Whether this processor multiplies such a layer sooner in integers.
bool suits_fixed_point(const Workspace& work, int64_t inputs, int64_t outputs);

PackedMatrix pack_fixed_point(const Workspace& work, View<const float> weights, int64_t kernel_size);

}  // namespace kpconv::cpu
