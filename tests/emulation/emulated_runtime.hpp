#pragma once

#include <map>
#include <string>
#include <vector>

#include <kpconv/context.hpp>

#include "emulation/tensor_core.hpp"

namespace kpconv::emulation {

/// The library's GPU back end on an emulated card.
struct EmulatedGpu {
  explicit EmulatedGpu(Precision precision, Fault fault = Fault::none, bool with_tensor_cores = true);
  EmulatedGpu(const EmulatedGpu&) = delete;
  EmulatedGpu& operator=(const EmulatedGpu&) = delete;

  TensorCore core;
  bool has_tensor_cores;
  std::map<std::string, int> launches;  ///< By the kernel's name.
  int read_backs = 0;
  std::vector<std::string> warnings;
  Context context;
};

}  // namespace kpconv::emulation
