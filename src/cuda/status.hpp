#pragma once

#include <cuda_runtime_api.h>

#include <string>
#include <string_view>

namespace kpconv::cuda {

struct Diagnosis {
  std::string problem;
  std::string advice;
};

/// What an error means for the user. `driver_version` is `cudaDriverGetVersion`'s: 0 without a driver.
Diagnosis diagnose(cudaError_t status, int driver_version);

/// The same with this machine's driver. Also clears the error, which CUB would take for its own.
Diagnosis take_error(cudaError_t status);

/// Throws unless `status` is success. `action` and `kernel` complete "CUDA could not ...".
void check(cudaError_t status, std::string_view action, std::string_view kernel = {});

}  // namespace kpconv::cuda
