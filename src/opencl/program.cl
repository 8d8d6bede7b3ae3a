// The text of the OpenCL programs. The build replaces each #include by its file.

// clang-format off
#include "opencl/prelude.cl"
#include "gpu/tuning.hpp"
#ifdef WITH_BASE_KERNELS
#include "opencl/primitives.cl"
#endif
#include "gpu/kernels/all.cl"
// clang-format on
