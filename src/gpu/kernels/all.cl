// Every shared kernel, in the dialect that src/cuda/prelude.cuh and src/opencl/prelude.cl define.
//
// A matrix is a pointer and a stride in elements; an absent one is null. No multiply-add is fused unless it
// goes through `multiply_add`. All threads of a block reach every barrier.
//
// Each WITH_ macro stands for a list of gpu/kernel_list.hpp. CUDA defines all three, and an OpenCL program
// one.

// clang-format off
#include "gpu/kernels/points.cl"
#include "gpu/kernels/channels.cl"
#include "gpu/kernels/tables.cl"
#include "gpu/kernels/sums.cl"
#include "gpu/kernels/standardize.cl"
#include "gpu/kernels/links.cl"
#include "gpu/kernels/tiles.cl"
#include "gpu/kernels/epilogue.cl"
#include "gpu/kernels/tile_gemm.cl"
#include "gpu/kernels/edges.cl"
#include "gpu/kernels/aggregate.cl"

#ifdef WITH_BASE_KERNELS
#include "gpu/kernels/rows.cl"
#include "gpu/kernels/subsample.cl"
#include "gpu/kernels/grid.cl"
#include "gpu/kernels/search.cl"
#include "gpu/kernels/tree.cl"
#include "gpu/kernels/tree_search.cl"
#include "gpu/kernels/farthest_points.cl"
#include "gpu/kernels/around_layers.cl"
#endif

#ifdef WITH_VARIANT_KERNELS
#include "gpu/kernels/cells.cl"
#include "gpu/kernels/convert.cl"
#include "gpu/kernels/depthwise.cl"
#include "gpu/kernels/norms.cl"
#endif

#ifdef WITH_TRAINING_KERNELS
#include "gpu/kernels/layer_gradients.cl"
#include "gpu/kernels/depthwise_gradients.cl"
#include "gpu/kernels/norm_gradients.cl"
#include "gpu/kernels/pool_gradients.cl"
#include "gpu/kernels/losses.cl"
#endif
// clang-format on

#define PASTE(name, columns) name##columns
#define GEMM(name) name
#define LAYER_NAME(name, columns) PASTE(name, columns)
#define LAYER_BLOCKS PORTABLE_TILE_BLOCKS
#include "gpu/kernels/layer_widths.cl"
