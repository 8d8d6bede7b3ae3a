// The kernels' dialect in OpenCL C 1.2. Its counterpart is src/cuda/prelude.cuh.

#pragma OPENCL FP_CONTRACT OFF

#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1)))
#define KERNEL_SHARING(threads, blocks) KERNEL(threads)
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_ARRAY __local
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

// Local memory whose size the launch gives: one macro ends the parameters, and the other starts the body.
#define SCRATCH_PARAMETER(type, name) , __local type* name
#define SCRATCH(type, name)

// Not typedefs: OpenCL C reserves these names for vectors of 64 elements, so a driver may declare them.
#define int64 long
#define uint64 ulong

#define thread_index() ((int)get_local_id(0))
// A sub-launch starts at an offset, which an item's number includes and a block's does not.
#define block_index() ((int64)(get_group_id(0) + get_global_offset(0) / get_local_size(0)))
#define item_index() ((int64)get_global_id(0))
#define block_barrier() barrier(CLK_LOCAL_MEM_FENCE)

#define atomic_minimum atomic_min
#define atomic_set_bits atomic_or

#define float_bits as_uint
#define bits_float as_float
#define leading_zeros(bits) ((int)clz(bits))
FUNCTION int lowest_bit(uint bits) { return 31 - (int)clz(bits & (0u - bits)); }

#define make_float4(x, y, z, w) ((float4)(x, y, z, w))
#define load_float4(from) vload4(0, from)
#define rows_fit_float4(first, stride) true
#define load_fitting_float4 load_float4
#define store_float4(to, values) vstore4(values, 0, to)

FUNCTION float4 multiply_add(float factor, float4 values, float4 sum) {
#pragma OPENCL FP_CONTRACT ON
  return factor * values + sum;
}

// `sum / (float)count`, correctly rounded, for a count from 1. OpenCL lets `/` be 2.5 units off and makes the
// exact one optional, so this divides the significands as integers.
FUNCTION float divide_by_count(float sum, int count) {
  const uint size = as_uint(sum) & 0x7fffffffu;
  if (size == 0 || size >= 0x7f800000u) return sum;
  const uint divisor = as_uint((float)count);
  const int subnormal_shift = size < 0x800000u ? (int)clz(size) - 8 : 0;
  const uint top = (size << subnormal_shift & 0x7fffffu) | 0x800000u;
  const uint bottom = (divisor & 0x7fffffu) | 0x800000u;
  const int halved = top < bottom ? 1 : 0;
  const int exponent = max((int)(size >> 23), 1) - subnormal_shift - (int)(divisor >> 23) + 127 - halved;

  // 24 bits, a rounding bit, and a bit that says whether anything is left.
  const uint64 scaled = (uint64)top << (24 + halved);
  const uint64 quotient = scaled / bottom * 2 + (scaled % bottom != 0 ? 1 : 0);
  const int dropped = 2 + max(1 - exponent, 0);
  const uint64 to_nearest_even = ((uint64)1 << (dropped - 1)) - 1 + (quotient >> dropped & 1);
  const uint significand = (uint)((quotient + to_nearest_even) >> dropped);
  return as_float((as_uint(sum) & 0x80000000u) | (((uint)max(exponent - 1, 0) << 23) + significand));
}
