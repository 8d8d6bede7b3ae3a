// The whole OpenCL program. The build replaces each #include by its file.

// clang-format off
#include "opencl/prelude.cl"
#include "gpu/tuning.hpp"
#include "opencl/primitives.cl"
#include "gpu/kernels/all.cl"
// clang-format on
