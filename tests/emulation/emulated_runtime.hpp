#pragma once

#include <map>
#include <string>
#include <vector>

#include <kpconv/context.hpp>

#include "emulation/tensor_core.hpp"

namespace kpconv::emulation {

struct Hardware {
  Fault fault = Fault::none;
  bool tensor_cores = true;
  bool typed_kernels = true;
  int shared_bytes = 99 << 10;  ///< The least of any card with typed kernels.
};

/// The library's GPU back end on an emulated card.
struct EmulatedGpu {
  explicit EmulatedGpu(const ContextOptions& options = {}, Hardware given = {});
  /// With only the portable kernels.
  explicit EmulatedGpu(Precision precision, Fault fault = Fault::none, bool with_tensor_cores = true);
  EmulatedGpu(const EmulatedGpu&) = delete;
  EmulatedGpu& operator=(const EmulatedGpu&) = delete;

  Hardware hardware;
  TensorCore core;
  std::map<std::string, int> launches;  ///< By the kernel's name, after "typed_" for one of CUDA's own.
  int read_backs = 0;
  int allocations = 0;
  std::vector<std::string> warnings;
  Context context;
};

}  // namespace kpconv::emulation
