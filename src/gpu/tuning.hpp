// The sizes that kernels and launches agree on. This text is both C++ and OpenCL C.

#ifndef KPCONV_GPU_TUNING_HPP
#define KPCONV_GPU_TUNING_HPP

#ifdef __cplusplus
namespace kpconv::gpu {
#endif

enum {
  // What every kernel fits in, and a device must offer.
  block_size = 128,
  max_local_bytes = 32 * 1024,

  // A search thread selects up to `search_slots` neighbours in local memory, and fills a wider row in rounds.
  search_block_size = 64,
  search_slots = 48,
  search_slot_stride = search_block_size + 1,

  // A search grid keeps apart the cells of any cube with 2^grid_window_bits cells on a side.
  grid_window_bits = 3,

  // A place on the tree's curve is three words, with this many of each coordinate's 24 digits.
  curve_words = 3,
  curve_low_digits = 7,
  curve_middle_digits = 10,
  curve_high_digits = 7,

  // The points in a leaf of the tree, and in a stretch that farthest-point sampling skips or visits whole.
  tree_leaf = 8,
  sampling_stretch = 32,

  // A thread fills one unit of a row of the left tile at a time, and a K tile of the GEMM has this many.
  k_tile_units = 8,
  max_unit_float4s = 4,

  // Fewer tiles than this are cut into splits of K. It is three for each of an H100's 132 SMs, on
  // every device, so that the order of the sums depends on the layer's sizes alone.
  wanted_blocks = 396,
  min_split_k_tiles = 4,

  // A pass of the convolution covers this many kernel points, with two words of masks for each and each
  // query.
  pass_kernel_points = 16,
  mask_bits = 64,

  // The most K tiles that one block adds to a weight gradient, which bounds its time and its rounding error.
  max_gradient_k_tiles = 256,

  // A sum over all rows has up to `max_parts` parts of them. A block takes up to `part_columns` of one,
  // and a thread at least `min_thread_rows`. The block that adds the parts' sums takes `partial_float4s`.
  max_parts = 1024,
  part_columns = 32,
  min_thread_rows = 16,
  partial_float4s = 4,

  // The kernel points for which a thread sums a depthwise weight gradient in one launch, in local memory.
  depthwise_points = 48,

  transpose_side = 32,

  // Roughly the instructions that a thread spends on each row that it gathers, to size launches for a
  // watchdog.
  instructions_per_visit = 64,

  // The most blocks that measure a batch's bounds.
  bounds_blocks = 128,

  // The columns that a block averages.
  average_columns = 8,

  // OpenCL's scan and sort: the items of one thread, and the bits of one pass.
  scan_items = 16,
  sort_items = 32,
  sort_digit_bits = 4,
  sort_digits = 1 << sort_digit_bits,
};

// The shape of a tile that is 16, 32, 64, 128 or 256 columns wide. A unit is this many float4s of channels,
// which share the work of finding an edge's influence.
#define TILE_ROWS(columns) ((columns) <= 128 ? 64 : 32)
#define UNIT_FLOAT4S(columns) ((columns) <= 32 ? 1 : (columns) <= 128 ? 2 : max_unit_float4s)
#define TILE_K(columns) (4 * UNIT_FLOAT4S(columns) * k_tile_units)
// The tile whose K tiles are the rows of a weight gradient's tiles, and which finds the gradient of offsets.
#define GRADIENT_COLUMNS 64
// The blocks that should fit one of CUDA's SMs: four leave a thread 128 registers, three 168 and two 255.
#define TILE_BLOCKS(columns) ((columns) <= 32 ? 4 : 3)
#define ROOMY_TILE_BLOCKS(columns) ((columns) <= 64 ? TILE_BLOCKS(columns) : 2)
// From sm_90 on, the widest portable layers may spill in 168. There they are only the tensor cores' reference
// kernels.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define PORTABLE_TILE_BLOCKS ROOMY_TILE_BLOCKS
#else
#define PORTABLE_TILE_BLOCKS TILE_BLOCKS
#endif

#ifdef __cplusplus
}  // namespace kpconv::gpu
#endif

#endif
