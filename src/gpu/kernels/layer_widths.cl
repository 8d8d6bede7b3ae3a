// The layers at each width of tile, for one GEMM, LAYER_NAME and LAYER_BLOCKS, which this uses up.

#define TILE_COLUMNS 16
#include "gpu/kernels/layers.cl"
#undef TILE_COLUMNS

#define TILE_COLUMNS 32
#include "gpu/kernels/layers.cl"
#undef TILE_COLUMNS

#define TILE_COLUMNS 64
#include "gpu/kernels/layers.cl"
#undef TILE_COLUMNS

#define TILE_COLUMNS 128
#include "gpu/kernels/layers.cl"
#undef TILE_COLUMNS

#define TILE_COLUMNS 256
#include "gpu/kernels/layers.cl"
#undef TILE_COLUMNS

#undef GEMM
#undef LAYER_NAME
#undef LAYER_BLOCKS
