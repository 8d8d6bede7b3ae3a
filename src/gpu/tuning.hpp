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
  search_slot_stride = search_group_size + 1,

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

  // A thread fills one unit of a row of the left tile at a time, and a step of the product has this many.
  step_units = 8,
  most_unit_quads = 4,

  // Fewer tiles than this are cut into slices of their depth. It is three for each of an H100's 132 SMs, on
  // every device, so that the order of the sums depends on the layer's sizes alone.
  wanted_groups = 396,
  fewest_slice_steps = 4,

  // A pass of the convolution covers this many kernel points, with two words of marks for each and each
  // query.
  pass_kernel_points = 16,
  mark_bits = 64,

  // The most steps that one group adds to a weight gradient, which bounds its time and its rounding error.
  most_gradient_steps = 256,

  // A sum over all rows has up to `most_parts` blocks of them. A group takes up to `block_columns` of one,
  // and a thread at least `fewest_strand_rows`. The group that adds the blocks' sums takes `partial_quads`.
  most_parts = 1024,
  block_columns = 32,
  fewest_strand_rows = 16,
  partial_quads = 4,

  // The kernel points for which a thread sums a depthwise weight gradient in one launch, in local memory.
  depthwise_points = 48,

  transpose_side = 32,

  // Roughly the instructions that a thread spends on each row that it gathers, to size launches for a
  // watchdog.
  instructions_per_visit = 64,

  // The most groups that measure a batch's bounds.
  bounds_groups = 128,

  // The columns that a group averages.
  average_columns = 8,

  // OpenCL's scan and sort: the items of one thread, and the bits of one pass.
  scan_items = 16,
  sort_items = 32,
  sort_digit_bits = 4,
  sort_digits = 1 << sort_digit_bits,
};

// The shape of a tile that is 16, 32, 64, 128 or 256 columns wide. A unit is this many quads of channels,
// which share the work of finding an edge's influence.
#define TILE_ROWS(columns) ((columns) <= 128 ? 64 : 32)
#define UNIT_QUADS(columns) ((columns) <= 32 ? 1 : (columns) <= 128 ? 2 : most_unit_quads)
#define STEP_DEPTH(columns) (4 * UNIT_QUADS(columns) * step_units)
// The tile whose steps are the rows of a weight gradient's tiles, and which finds the gradient of offsets.
#define GRADIENT_COLUMNS 64
// The groups that should fit one of CUDA's SMs: four leave a thread 128 registers, three 168 and two 255.
#define TILE_GROUPS(columns) ((columns) <= 32 ? 4 : 3)
#define ROOMY_TILE_GROUPS(columns) ((columns) <= 64 ? TILE_GROUPS(columns) : 2)
// From sm_90 on, the widest portable layers may spill in 168. There they are only the tensor cores' twins.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
#define PORTABLE_TILE_GROUPS ROOMY_TILE_GROUPS
#else
#define PORTABLE_TILE_GROUPS TILE_GROUPS
#endif

#ifdef __cplusplus
}  // namespace kpconv::gpu
#endif

#endif
