#pragma once

/// Arguments that are prepared once for many calls. The rules of <kpconv/kpconv.hpp> hold.
///
/// Each holds a copy of its array on a context's device, and is passed to any operator in that array's place.
/// The context that made it then skips the work that it has done. Copies of a handle share their contents.

#include <cstdint>
#include <memory>

#include <kpconv/array.hpp>
#include <kpconv/context.hpp>
#include <kpconv/export.hpp>

namespace kpconv {

/// A neighbour table whose indices are checked. A call does not check them again, which on a GPU also saves
/// it a wait, and backward calls reverse the table only once.
class KPCONV_API NeighborTable {
 public:
  /// Throws `invalid_argument` for an index that is neither one of `support_count` supports nor padding.
  NeighborTable(Context& context, View<const std::int32_t> table, std::int64_t support_count);

  /// The table, valid while a copy of this handle lives.
  View<const std::int32_t> view() const { return view_; }
  operator View<const std::int32_t>() const& { return view_; }

 private:
  std::shared_ptr<void> state_;
  View<const std::int32_t> view_;
};

/// The weights of `convolve`, `convolve_deformable` or `linear`, also held in the layout of the device's
/// GEMM.
class KPCONV_API PackedWeights {
 public:
  /// `weights` is `[kernel_size * Cin, Cout]`. A linear layer has a kernel size of 1.
  PackedWeights(Context& context, View<const float> weights, std::int64_t kernel_size = 1);

  /// The weights as they were given, valid while a copy of this handle lives.
  View<const float> view() const { return view_; }
  operator View<const float>() const& { return view_; }

 private:
  std::shared_ptr<void> state_;
  View<const float> view_;
};

}  // namespace kpconv
