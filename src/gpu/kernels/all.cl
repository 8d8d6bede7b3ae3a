// Every shared kernel, in the dialect that src/cuda/prelude.cuh and src/opencl/prelude.cl define.
//
// A matrix is a pointer and a stride in elements; an absent one is null. No multiply-add is fused unless it
// goes through `multiply_add`. All threads of a group reach every barrier.

// clang-format off
#include "gpu/kernels/points.cl"
#include "gpu/kernels/rows.cl"
#include "gpu/kernels/subsample.cl"
#include "gpu/kernels/grid.cl"
#include "gpu/kernels/search.cl"
#include "gpu/kernels/tree.cl"
#include "gpu/kernels/tree_search.cl"
#include "gpu/kernels/farthest_points.cl"
#include "gpu/kernels/tiles.cl"
#include "gpu/kernels/epilogue.cl"
#include "gpu/kernels/tile_product.cl"
#include "gpu/kernels/aggregate.cl"
// clang-format on

#define PASTE(name, columns) name##columns
#define PRODUCT(name) name
#define LAYER_NAME(name, columns) PASTE(name, columns)
#define LAYER_GROUPS TILE_GROUPS
#include "gpu/kernels/layer_widths.cl"
