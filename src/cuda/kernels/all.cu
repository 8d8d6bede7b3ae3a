#include "cuda/kernels/all.cuh"

const kpconv::cuda::Kernels& kpconv::cuda::compiled_kernels() { return all_kernels; }
