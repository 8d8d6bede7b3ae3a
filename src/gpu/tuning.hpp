// The sizes that kernels and launches agree on. This text is both C++ and OpenCL C.

#ifndef KPCONV_GPU_TUNING_HPP
#define KPCONV_GPU_TUNING_HPP

#ifdef __cplusplus
namespace kpconv::gpu {
#endif

enum {
  // What every kernel fits in, and a device must offer.
  group_size = 128,
  most_local_bytes = 32 * 1024,

  // A search thread selects up to `search_slots` neighbours in local memory, and fills a wider row in rounds.
  search_group_size = 64,
  search_slots = 48,

  // A search grid keeps apart the cells of any cube with 2^grid_window_bits cells on a side.
  grid_window_bits = 3,

  // A group multiplies [tile_rows, tile_depth] by [tile_depth, 16, 32 or 64] at each step.
  tile_rows = 64,
  tile_depth = 32,
  // Rows of the left tile start on different banks of local memory.
  tile_stride = tile_depth + 4,

  // A pass of the convolution covers this many kernel points, and this many words of 32 neighbours.
  pass_kernel_points = 16,
  pass_words = 2,
  pass_neighbors = 32 * pass_words,

  // The most groups that measure a batch's bounds.
  bounds_groups = 256,

  // The columns that a group averages.
  average_columns = 8,

  // OpenCL's scan and sort: the items of one thread, and the bits of one pass.
  scan_items = 16,
  sort_items = 32,
  sort_digit_bits = 4,
  sort_digits = 1 << sort_digit_bits,
};

#ifdef __cplusplus
}  // namespace kpconv::gpu
#endif

#endif
