#pragma once

// The PTX instructions that tensor_product.cuh uses. tests/emulation has a model of this file.

#include "cuda/prelude.cuh"

namespace kpconv::gpu {

#if __CUDA_ARCH__ >= 800

FUNCTION void require_tensor_cores() {}

FUNCTION uint round_to_tf32(float value) {
  uint rounded;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(value));
  return rounded;
}

// `c += a * b` for the whole warp, whose lanes must all be here.
FUNCTION void mma_m16n8k8(float4& c, const uint (&a)[4], const uint (&b)[2]) {
  asm volatile(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

#else

// Older architectures need the kernels' symbols, but never launch them. The compiler drops what follows.
FUNCTION void require_tensor_cores() {
  __trap();
  __builtin_unreachable();
}

FUNCTION uint round_to_tf32(float /*value*/) { return 0; }
FUNCTION void mma_m16n8k8(float4& /*c*/, const uint (&/*a*/)[4], const uint (&/*b*/)[2]) {}

#endif

}  // namespace kpconv::gpu
