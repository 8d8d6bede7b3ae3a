#pragma once

#include <cuda_runtime_api.h>

#include <string>
#include <string_view>

namespace kpconv::cuda {

struct Diagnosis {
  std::string problem;
  std::string advice;
};

/// The newest CUDA that this machine's driver supports, such as 12040, or 0 without a driver.
int driver_version();

/// What an error means for the user.
Diagnosis diagnose(cudaError_t status, int driver_version);

/// The same with this machine's driver. Also clears the error, which CUB would take for its own.
Diagnosis take_error(cudaError_t status);

/// Throws unless `status` is success. `action` and `kernel` complete "CUDA could not ...".
void check(cudaError_t status, std::string_view action, std::string_view kernel = {});

/// The same for an allocation, but false if there was no room.
bool allocated(cudaError_t status);

}  // namespace kpconv::cuda
