#pragma once

// CUDA's own kernels. A tile shape's name gives its rows, its columns and, for a convolution, its channels.

#include <iterator>

#include "cuda/kernels/convolve.cuh"
#include "cuda/kernels/linear.cuh"
#include "cuda/kernels/nearest.cuh"
#include "cuda/kernels/rows.cuh"
#include "cuda/kernels/scan.cuh"
#include "cuda/kernels/search.cuh"
#include "cuda/kernels/subsample.cuh"
#include "cuda/kernels/weight_gradients.cuh"

namespace kpconv::cuda {
namespace {

const TileShape tile_shapes[] = {
    convolution_shape<1, 2, 1, 4, 2, 4>("32x16x8"),
    convolution_shape<1, 2, 4, 1, 2, 4>("32x64x8"),
    convolution_shape<2, 2, 1, 4, 2, 4>("32x16x16"),
    convolution_shape<2, 2, 4, 1, 2, 4>("32x64x16"),
    convolution_shape<4, 2, 1, 4, 4, 4>("32x32x32"),
    convolution_shape<4, 1, 4, 2, 2, 2>("16x64x32"),
    convolution_shape<4, 2, 4, 2, 2, 2>("32x64x32"),
    convolution_shape<4, 2, 8, 1, 2, 2>("32x128x32"),
    convolution_shape<4, 2, 8, 1, 4, 2>("32x256x32"),
    convolution_shape<4, 4, 8, 1, 4, 1>("64x256x32"),
    linear_shape<2, 1, 1>("64x32"),
    linear_shape<2, 1, 4>("16x128"),
    linear_shape<4, 1, 2>("64x64"),
    linear_shape<4, 2, 2>("64x128"),
};

const Kernels all_kernels{tile_shapes,
                          static_cast<int>(std::size(tile_shapes)),
                          convolution_chunk,
                          convolution_fragment_words,
                          linear_fragment_words,
                          pack_convolution,
                          pack_linear,
                          convolution_gradient_blocks,
                          linear_gradient_blocks,
                          convolution_gradient,
                          linear_gradient,
                          convolve_depthwise,
                          max_pool,
                          gather_rows,
                          group_cells,
                          cell_means,
                          build_grid,
                          drop_duplicates,
                          search,
                          select_nearest,
                          read_scan,
                          write_labels,
                          check_table,
                          clear};

}  // namespace
}  // namespace kpconv::cuda
