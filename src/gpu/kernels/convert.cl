// Between float32 and the 16-bit types, with a thread for each value.

#include "core/float16.cl"

KERNEL(block_size)
void widen_rows(GLOBAL const unsigned short* from, int64 from_stride, int64 rows, int64 columns,
                int is_bfloat, GLOBAL float* to, int64 to_stride) {
  const int64 row = item_index() / columns;
  const int64 column = item_index() % columns;
  if (row >= rows) return;
  const uint bits = from[row * from_stride + column];
  to[row * to_stride + column] = is_bfloat ? widen_bfloat16(bits) : widen_float16(bits);
}

KERNEL(block_size)
void narrow_rows(GLOBAL const float* from, int64 from_stride, int64 rows, int64 columns, int is_bfloat,
                 GLOBAL unsigned short* to, int64 to_stride) {
  const int64 row = item_index() / columns;
  const int64 column = item_index() % columns;
  if (row >= rows) return;
  const float value = from[row * from_stride + column];
  to[row * to_stride + column] =
      (unsigned short)(is_bfloat ? narrow_to_bfloat16(value) : narrow_to_float16(value));
}
