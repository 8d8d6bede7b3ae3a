#pragma once

#include <array>

#include "core/backend/arrays.hpp"

namespace kpconv {

/// `[kernel_size, inputs, outputs]` weights in the layout that the back end's GEMMs read.
struct PackedMatrix {
  Array<float> data;
  int64_t kernel_size = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
  bool exact = false;
  bool fixed_point = false;  ///< Only on the CPU, where it holds 16-bit integers and their scales.
  /// Where the layout depends on the kernel that reads it, `data` is dense, and these are made on first use.
  mutable std::array<Array<float>, 7> layouts{};
};

/// What happens to a GEMM's result on its way out: `y = leaky_relu(y + bias + residual, negative_slope)`.
struct Epilogue {
  View<const float> bias;             ///< `[1, Cout]`. Optional.
  Features residual;                  ///< `[·, Cout]`. Optional; it may be the output itself.
  View<const int32_t> residual_rows;  ///< Column 0 picks each row's residual; padding adds none. Optional.
  float negative_slope = 1;           ///< In `[0, 1]`; 1 is no activation.
};

/// What makes a GEMM add to a target.
inline Epilogue epilogue_of(Target target) {
  return {.residual = target.add ? target.values : FeaturesOut()};
}

struct PackWeightsArgs {
  View<const float> weights;  ///< `[kernel_size * Cin, Cout]`
  int64_t kernel_size;        ///< 1 for a linear layer.
  /// For a forward pass that is to be differentiated, where an error of 2⁻¹⁷ would put some activation on the
  /// other side of 0 and so change the gradient. Only in float32.
  bool exact = false;
  bool for_inference = false;  ///< For a model's many passes, which repay a layout that is costly to make.
};

struct LinearArgs {
  Features features;
  const PackedMatrix& weights;
  Epilogue epilogue;
  FeaturesOut out;
};

/// Transposes each of `count` stacked matrices: `[count * R, C]` becomes `[count * C, R]`.
struct TransposeArgs {
  View<const float> matrices;
  int64_t count;
  View<float> out;
};

/// `aᵀ b`, for `[N, A]` and `[N, B]`: the gradient of a linear layer's weights.
struct MultiplyTransposedArgs {
  Features a;
  Features b;
  View<float> out;
};

class GemmOps {
 public:
  virtual ~GemmOps() = default;
  virtual PackedMatrix pack_weights(const PackWeightsArgs& args) = 0;
  virtual void linear(const LinearArgs& args) = 0;
  virtual void transpose(const TransposeArgs& args) = 0;
  virtual void multiply_transposed(const MultiplyTransposedArgs& args) = 0;
};

}  // namespace kpconv
