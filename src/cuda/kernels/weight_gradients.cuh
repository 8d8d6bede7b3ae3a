#pragma once

// The gradients of weights: GEMMs whose K runs over the rows, cut into splits. The gradient of a layer's
// features is the layer itself, with transposed weights.

#include "cuda/kernels/convolve.cuh"

namespace kpconv::cuda {
namespace {

// `N` adjacent columns of a lane's four among 16 rows, which are its values of K.
template <class T, int N>
struct RowsAsK {
  DEVICE RowsAsK(const Matrix& matrix, int64_t first_row, int64_t end, int column) {
    UNROLLED for (int i = 0; i < 4; ++i) {
      const int64_t row = first_row + lane_index() % 4 * 2 + i % 2 + i / 2 * 8;
      runs[i] = row < end ? Run<T, N>::load(matrix, row, column) : Run<T, N>{};
    }
  }

  DEVICE Fragment<T, 2> as_b(int column) const {
    Fragment<T, 2> b;
    runs[0].pair_into(b, 0, runs[1], column);
    runs[2].pair_into(b, 1, runs[3], column);
    return b;
  }

  // This column is row g of A, and the next is row g + 8.
  DEVICE Fragment<T, 4> as_a(int column) const {
    const Fragment<T, 2> upper = as_b(column), lower = as_b(column + 1);
    Fragment<T, 4> a;
    UNROLLED for (int i = 0; i < 2 * parts_of<T>; ++i) {
      a.parts[i / 2][i % 2 * 2] = upper.parts[i / 2][i % 2];
      a.parts[i / 2][i % 2 * 2 + 1] = lower.parts[i / 2][i % 2];
    }
    return a;
  }

  Run<T, N> runs[4];
};

// Stores a lane's sums for row g or, if `lower`, g + 8 of `N` MMAs whose B came from `RowsAsK<T, N>`.
template <int N>
DEVICE void store_partials(const float (&sums)[N][4], int lower, float* row, int first_column, int columns) {
  UNROLLED for (int i = 0; i < 2 * N; ++i) {
    const int column = first_column + lane_index() % 4 * 2 * N + i;
    if (column < columns) row[column] = sums[i % N][2 * lower + i / N];
  }
}

template <class T, int V>
using GradientTile = ConvolutionTile<T, V, gradient_tile_rows / 16, 8, 1, 1>;

// A block takes a split, a chunk of channels and 8 NT outputs. It fills the tile as the convolution does, and
// each warp multiplies 16 V of its columns, transposed, by the gradient.
template <class T, int V, int NT>
__global__ __launch_bounds__(usual_threads,
                             1) void convolution_gradient_kernel(const ConvolutionGradientParams p) {
  require_ampere();
  using Tile = GradientTile<T, V>;
  const ConvolveParams& layer = p.layer;
  const int inputs = layer.features.cols, outputs = p.gradient.cols, lane = lane_index();
  const auto chunks = static_cast<int>(divide_up(inputs, 8 * V)),
             across = static_cast<int>(divide_up(outputs, 8 * NT));
  const int first_column = static_cast<int>(blockIdx.x % across) * 8 * NT;
  const auto chunk = static_cast<int>(blockIdx.x / across % chunks),
             split = static_cast<int>(blockIdx.x / across / chunks);
  const int begin = split * p.out.split_rows, end = begin + min(p.out.split_rows, p.gradient.rows - begin);
  const int own_first = warp_index() * Tile::own_rows;
  unsigned* const tile = dynamic_shared();
  Edge* const edges = reinterpret_cast<Edge*>(tile + Tile::parts * Tile::part_words) +
                      own_first * Tile::slots_of(layer.table.width);
  Point points[2];
  load_kernel_points(layer, points);

  float sums[V][NT][4] = {};
  ROLLED for (int64_t first_row = begin; first_row < end; first_row += Tile::rows) {
    const int lengths = Tile::list_edges(layer, static_cast<int>(first_row) + own_first, end, 0, edges);
    Tile::aggregate_rows(layer, edges, lengths, points, chunk, tile);
    __syncthreads();
    ROLLED for (int k = 0; k < Tile::rows; k += 16) {
      const RowsAsK<T, NT> gradient(p.gradient, first_row + k, end, first_column + lane / 4 * NT);
      UNROLLED for (int m = 0; m < V; ++m) {
        Fragment<T, 4> a;
        const unsigned* row = tile + (k + lane % 8 + lane / 16 * 8) * Tile::stride +
                              8 * (warp_index() * V + m) + lane / 8 % 2 * 4;
        UNROLLED for (int part = 0; part < Tile::parts; ++part)
            ldmatrix_transposed(a.parts[part], row + part * Tile::part_words);
        UNROLLED for (int n = 0; n < NT; ++n) multiply(sums[m][n], a, gradient.as_b(n));
      }
    }
    __syncthreads();
  }

  const int kernel_size = layer.kernel_points.rows.capacity;
  UNROLLED for (int i = 0; i < 2 * V; ++i) {
    const int element = 16 * warp_index() * V + 8 * i + lane / 4, word = element / 2, point = word / (4 * V);
    const int channel = (8 * chunk + word / V % 4 * 2 + element % 2) * V + word % V;
    if (point >= kernel_size || channel >= inputs) continue;
    const int64_t row = (int64_t{split} * kernel_size + point) * inputs + channel;
    store_partials(sums[i / 2], i % 2, p.out.partials + row * outputs, first_column, outputs);
  }
}

// Calls `use(kernel, blocks of a split, shared bytes)`. Floats would spill with 64 outputs.
template <class Use>
void with_gradient_kernel(const ConvolutionGradientParams& p, const Use& use) {
  by_storage(p.gradient.type, [&](auto value) {
    using T = decltype(value);
    const int inputs = p.layer.features.cols, chunk = convolution_chunk(inputs), width = p.layer.table.width;
    const auto blocks = [&](int columns) {
      return divide_up(inputs, chunk) * divide_up(p.gradient.cols, columns);
    };
    constexpr int widest = 8 / parts_of<T>;
    if (chunk == 8)
      return use(convolution_gradient_kernel<T, 1, 4>, blocks(32), GradientTile<T, 1>::shared_bytes(width));
    if (chunk == 16)
      return use(convolution_gradient_kernel<T, 2, 4>, blocks(32), GradientTile<T, 2>::shared_bytes(width));
    const int bytes = GradientTile<T, 4>::shared_bytes(width);
    if (p.gradient.cols <= 32) return use(convolution_gradient_kernel<T, 4, 4>, blocks(32), bytes);
    return use(convolution_gradient_kernel<T, 4, widest>, blocks(8 * widest), bytes);
  });
}

int64_t convolution_gradient_blocks(const Card& card, const ConvolutionGradientParams& p) {
  int64_t found = 0;
  with_gradient_kernel(p, [&](auto /*kernel*/, int64_t blocks, int bytes) {
    found = bytes <= card.max_shared_bytes ? blocks : 0;
  });
  return found;
}

void convolution_gradient(Queue& queue, const ConvolutionGradientParams& p) {
  with_gradient_kernel(p, [&](auto kernel, int64_t blocks, int bytes) {
    launch(queue, "convolution_gradient", kernel, p, {}, blocks * p.out.splits, usual_threads, bytes);
  });
}

// A block of one warp takes a split, 32 inputs and 64 outputs.
template <class T>
__global__ __launch_bounds__(32, 8) void linear_gradient_kernel(const LinearGradientParams p) {
  require_ampere();
  const int inputs = p.features.cols, outputs = p.gradient.cols, g = lane_index() / 4;
  const auto down = static_cast<int>(divide_up(inputs, 32)),
             across = static_cast<int>(divide_up(outputs, 64));
  const int first_column = static_cast<int>(blockIdx.x % across) * 64;
  const int channel = static_cast<int>(blockIdx.x / across % down) * 32 + 4 * g;
  const int64_t split = blockIdx.x / across / down,
                end = min((split + 1) * p.out.split_rows, int64_t{p.gradient.rows});
  float sums[2][8][4] = {};
  ROLLED for (int64_t row = split * p.out.split_rows; row < end; row += 16) {
    const RowsAsK<T, 4> features(p.features, row, end, channel);
    const RowsAsK<T, 8> gradient(p.gradient, row, end, first_column + 8 * g);
    const Fragment<T, 4> a[2] = {features.as_a(0), features.as_a(2)};
    UNROLLED for (int n = 0; n < 8; ++n) {
      const Fragment<T, 2> b = gradient.as_b(n);
      UNROLLED for (int m = 0; m < 2; ++m) multiply(sums[m][n], a[m], b);
    }
  }
  UNROLLED for (int i = 0; i < 4; ++i) {
    if (channel + i < inputs)
      store_partials(sums[i / 2], i % 2, p.out.partials + (split * inputs + channel + i) * outputs,
                     first_column, outputs);
  }
}

int64_t linear_gradient_blocks(const LinearGradientParams& p) {
  return divide_up(p.features.cols, 32) * divide_up(p.gradient.cols, 64);
}

void linear_gradient(Queue& queue, const LinearGradientParams& p) {
  launch(queue, "linear_gradient", KERNEL_FOR(p.gradient.type, linear_gradient_kernel), p, {},
         linear_gradient_blocks(p) * p.out.splits, 32);
}

}  // namespace
}  // namespace kpconv::cuda
