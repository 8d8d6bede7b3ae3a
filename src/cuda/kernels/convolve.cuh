#pragma once

// Rigid KPConv, with both of its sums on tensor cores.
//
// A warp takes one query at a time. It computes the influences of 16 neighbours on 16 kernel points straight
// into an A fragment, loads those neighbours' features straight into B fragments, and multiplies. The sums go
// to a tile in shared memory, which the whole block then multiplies by the weights.
//
// The channels are taken in chunks of 8 V. In a row of the tile, word `(4 k + t) V + v` holds kernel point
// k's sums for the channels `2 t V + v` and `(2 t + 1) V + v`, which is how the first MMA leaves them. The
// weights are packed in that order, as `[chunk][K tile of 32][8 outputs][part][lane]` registers of B.

#include "cuda/kernels/features.cuh"

namespace kpconv::cuda {
namespace {

KPCONV_EVERYWHERE constexpr int convolution_chunk(int inputs) {
  return inputs <= 8 ? 8 : inputs <= 16 ? 16 : 32;
}

struct ConvolutionLayout {
  KPCONV_EVERYWHERE ConvolutionLayout(int kernel_size, int inputs, int outputs)
      : chunks(static_cast<int>(divide_up(inputs, convolution_chunk(inputs)))),
        k_tiles(static_cast<int>(divide_up(kernel_size * convolution_chunk(inputs), 32))),
        column_tiles(static_cast<int>(divide_up(outputs, 32)) * 4) {}

  KPCONV_EVERYWHERE int64_t registers() const { return int64_t{128} * chunks * k_tiles * column_tiles; }

  int chunks, k_tiles, column_tiles;
};

int64_t convolution_fragment_words(const PackParams& p) {
  return ConvolutionLayout(p.kernel_size, p.inputs, p.outputs).registers() * parts_in(p.type);
}

template <class T>
__global__ __launch_bounds__(usual_threads) void pack_convolution_kernel(const PackParams p) {
  require_ampere();
  const ConvolutionLayout layout(p.kernel_size, p.inputs, p.outputs);
  const int per_lane = convolution_chunk(p.inputs) / 8;
  for (int64_t index = first_item(); index < layout.registers(); index += item_step()) {
    const int lane = static_cast<int>(index / 4 % 32);
    const int column = static_cast<int>(index / 128 % layout.column_tiles) * 8 + lane / 4;
    const int tile = static_cast<int>(index / 128 / layout.column_tiles);
    const int word = tile % layout.k_tiles * 16 + static_cast<int>(index % 4) * 4 + lane % 4;
    const int point = word / (4 * per_lane);
    const int channel = (tile / layout.k_tiles * 8 + word / per_lane % 4 * 2) * per_lane + word % per_lane;
    const auto weight = [&](int input) {
      const bool exists = point < p.kernel_size && input < p.inputs && column < p.outputs;
      return exists ? p.weights[(int64_t{point} * p.inputs + input) * p.outputs + column] : 0.0F;
    };
    store_weights<T>(p.fragments, index, weight(channel), weight(channel + per_lane));
  }
}

void pack_convolution(Queue& queue, const PackParams& p) {
  launch(queue, "pack_convolution", KERNEL_FOR(p.type, pack_convolution_kernel), p, {},
         divide_up(ConvolutionLayout(p.kernel_size, p.inputs, p.outputs).registers(), usual_threads));
}

// The step from a query to a neighbour, or the index -1.
using Edge = GridEntry;

DEVICE float influence_of(const ConvolveParams& p, const Edge& edge, Point point) {
  const float x = edge.x - point.x, y = edge.y - point.y, z = edge.z - point.z;
  const float squared = fmaf(x, x, fmaf(y, y, z * z));
  if (p.influence == 0) return __saturatef(fmaf(-approximate_sqrt(squared), p.falloff, 1));
  return p.influence == 1 ? __expf(-squared * p.falloff) : 1;
}

DEVICE int entry_of(const Table& table, int row, int slot) {
  if (table.starts == nullptr) return table.data[row * table.stride + slot];
  const int start = table.starts[row];
  return slot < table.starts[row + 1] - start ? table.data[start + slot] : -1;
}

// This lane's two kernel points. A spare one repeats the last, and its weights are zero. Over a reversed
// table the steps change their sign, and so do these.
DEVICE void load_kernel_points(const ConvolveParams& p, Point (&points)[2]) {
  const float sign = p.table.starts == nullptr ? 1.0F : -1.0F;
  UNROLLED for (int k = 0; k < 2; ++k) {
    const Point point =
        point_of(p.kernel_points, min(lane_index() / 4 + 8 * k, p.kernel_points.rows.capacity - 1));
    points[k] = {sign * point.x, sign * point.y, sign * point.z};
  }
}

// A block takes 16 MT queries and 8 NT WN outputs. Its warps share the weights' GEMM WN ways by columns, and
// WK ways by K.
template <class T, int V, int MT, int WN, int WK, int NT>
struct ConvolutionTile {
  static constexpr int parts = parts_of<T>, warps = WN * WK, rows = 16 * MT, columns = 8 * NT * WN;
  static constexpr int own_rows = rows / warps;
  static constexpr int stride = 64 * V + 4;  // In words. An odd number of 16 bytes suits ldmatrix.
  static constexpr int part_words = rows * stride;
  static constexpr int sums_stride = columns + 8;

  static KPCONV_EVERYWHERE int slots_of(int width) { return (width + 7) / 8 * 8; }
  static int shared_bytes(int width) {
    return std::max(4 * parts * part_words + 16 * rows * slots_of(width), 4 * WK * rows * sums_stride);
  }

  // Lists the edges of this warp's rows, after the first `skipped` of each. Lane i returns how many row i
  // has.
  static DEVICE int list_edges(const ConvolveParams& p, int first_row, int count, int skipped, Edge* edges) {
    const int slots = slots_of(p.table.width);
    int length = 0;
    ROLLED for (int slot = lane_index(); slot - lane_index() < slots; slot += 32) {
      int indices[own_rows];
      UNROLLED for (int i = 0; i < own_rows; ++i) {
        const bool exists = first_row + i < count && slot < p.table.width;
        indices[i] = exists ? entry_of(p.table, first_row + i, skipped + slot) : -1;
      }
      UNROLLED for (int i = 0; i < own_rows; ++i) {
        Edge edge{0, 0, 0, -1};
        if (is_row(indices[i], p.supports.rows.capacity)) {
          const Point from = point_of(p.queries, first_row + i), to = point_of(p.supports, indices[i]);
          const Edge step{to.x - from.x, to.y - from.y, to.z - from.z, indices[i]};
          if (is_finite(step.x * step.x + step.y * step.y + step.z * step.z)) edge = step;
        }
        if (slot < slots) edges[i * slots + slot] = edge;
        const unsigned present = __ballot_sync(whole_warp, edge.index >= 0);
        if (lane_index() == i && present != 0)
          length = slot - lane_index() + 32 - __clz(static_cast<int>(present));
      }
    }
    __syncwarp();
    return length;
  }

  // Whether a row of the block has more than `listed` entries.
  static DEVICE bool has_more(const Table& table, int first_row, int count, int listed) {
    if (table.starts == nullptr) return false;
    const int row = first_row + static_cast<int>(threadIdx.x % rows);
    return __syncthreads_or(row < count && table.starts[row + 1] - table.starts[row] > listed) != 0;
  }

  // One query's sums over its neighbours, for one chunk, into its row of the tile.
  static DEVICE void aggregate(const ConvolveParams& p, const Edge* edges, int length,
                               const Point (&points)[2], int chunk, unsigned* row) {
    const int lane = lane_index(), column = (8 * chunk + lane / 4) * V;
    float sums[V][4] = {};
    ROLLED for (int slot = 0; slot < length; slot += 16) {
      // A lane's four values of K are the slots t, t + 4, t + 8 and t + 12.
      Run<T, V> x[4] = {};
      Fragment<T, 4> influences{};
      UNROLLED for (int j = 0; j < 4; j += 2) {
        if (slot + 4 * j >= length) continue;
        const Edge first = edges[slot + lane % 4 + 4 * j], second = edges[slot + lane % 4 + 4 * j + 4];
        if (first.index >= 0) x[j] = Run<T, V>::load(p.features, first.index, column);
        if (second.index >= 0) x[j + 1] = Run<T, V>::load(p.features, second.index, column);
        UNROLLED for (int k = 0; k < 2; ++k)
            influences.set(j + k, influence_of(p, first, points[k]), influence_of(p, second, points[k]));
      }
      UNROLLED for (int v = 0; v < V; ++v) {
        Fragment<T, 2> values;
        x[0].pair_into(values, 0, x[1], v);
        x[2].pair_into(values, 1, x[3], v);
        multiply(sums[v], influences, values);
      }
    }
    UNROLLED for (int upper = 0; upper < 2; ++upper) {
      Fragment<T, V> pairs;
      UNROLLED for (int v = 0; v < V; ++v) pairs.set(v, sums[v][2 * upper], sums[v][2 * upper + 1]);
      UNROLLED for (int part = 0; part < parts; ++part) {
        Run<float, V> run;
        UNROLLED for (int v = 0; v < V; ++v) run.words[v] = pairs.parts[part][v];
        vector_at<Run<float, V>>(row + part * part_words + (32 * upper + lane) * V) = run;
      }
    }
  }

  // The same for all of this warp's rows.
  static DEVICE void aggregate_rows(const ConvolveParams& p, const Edge* edges, int lengths,
                                    const Point (&points)[2], int chunk, unsigned* tile) {
    ROLLED for (int i = 0; i < own_rows; ++i) {
      aggregate(p, edges + i * slots_of(p.table.width), __shfl_sync(whole_warp, lengths, i), points, chunk,
                tile + (warp_index() * own_rows + i) * stride);
    }
  }

  // Multiplies the tile, once all warps have filled it, by this warp's share of a chunk's weights.
  static DEVICE void multiply_by_weights(const unsigned* tile, const Registers* weights, int k_tiles,
                                         int tile_step, float (&totals)[MT][NT][4]) {
    const int lane = lane_index(), first = warp_index() / WN;
    Registers next[NT * parts] = {};
    const auto fetch = [&](int k_tile) {
      if (k_tile >= k_tiles) return;
      UNROLLED for (int i = 0; i < NT * parts; ++i) next[i] = weights[int64_t{k_tile} * tile_step + 32 * i];
    };
    fetch(first);
    __syncthreads();
    ROLLED for (int k_tile = first; k_tile < k_tiles; k_tile += WK) {
      Registers current[NT * parts];
      UNROLLED for (int i = 0; i < NT * parts; ++i) current[i] = next[i];
      fetch(k_tile + WK);
      UNROLLED for (int half = 0; half < 2; ++half) {
        UNROLLED for (int m = 0; m < MT; ++m) {
          Fragment<T, 4> a;
          const unsigned* row = tile + (16 * m + lane % 16) * stride + 16 * k_tile + 8 * half + lane / 16 * 4;
          UNROLLED for (int part = 0; part < parts; ++part) ldmatrix(a.parts[part], row + part * part_words);
          UNROLLED for (int n = 0; n < NT; ++n) {
            Fragment<T, 2> b;
            UNROLLED for (int i = 0; i < 2 * parts; ++i) b.parts[i / 2][i % 2] =
                current[n * parts + i / 2].words[2 * half + i % 2];
            multiply(totals[m][n], a, b);
          }
        }
      }
    }
    __syncthreads();
  }

  // The warps' totals meet in shared memory, are added in order, and leave along the rows.
  static DEVICE void store(const Output& out, const float (&totals)[MT][NT][4], int first_row, int count,
                           int first_column, float* sums) {
    const int g = lane_index() / 4, t = lane_index() % 4;
    UNROLLED for (int i = 0; i < MT * NT; ++i) {
      const float(&c)[4] = totals[i / NT][i % NT];
      float* to = sums + (warp_index() / WN * rows + i / NT * 16 + g) * sums_stride +
                  8 * (warp_index() % WN * NT + i % NT) + 2 * t;
      vector_at<float2>(to) = {c[0], c[1]};
      vector_at<float2>(to + 8 * sums_stride) = {c[2], c[3]};
    }
    __syncthreads();
    ROLLED for (int i = 4 * static_cast<int>(threadIdx.x); i < rows * columns; i += 128 * warps) {
      const int row = first_row + i / columns, column = first_column + i % columns;
      if (row >= count || column >= out.matrix.cols) continue;
      Four y{};
      UNROLLED for (int share = 0; share < WK; ++share) {
        const Registers term =
            vector_at<Registers>(sums + (share * rows + i / columns) * sums_stride + i % columns);
        UNROLLED for (int c = 0; c < 4; ++c) y.at[c] += term[c];
      }
      finish(out, row, column, y, residual_of(out, row, column));
    }
    __syncthreads();
  }
};

template <class T, int V, int MT, int WN, int WK, int NT, int Blocks>
__global__ __launch_bounds__(32 * WN * WK, Blocks) void convolve_kernel(const ConvolveParams p) {
  require_ampere();
  using Tile = ConvolutionTile<T, V, MT, WN, WK, NT>;
  const int count = live(p.out.rows), kernel_size = p.kernel_points.rows.capacity,
            slots = Tile::slots_of(p.table.width);
  const ConvolutionLayout layout(kernel_size, p.features.cols, p.out.matrix.cols);
  const int own_first = warp_index() * Tile::own_rows;
  unsigned* const tile = dynamic_shared();
  Edge* const edges = reinterpret_cast<Edge*>(tile + Tile::parts * Tile::part_words) + own_first * slots;
  Point points[2];
  load_kernel_points(p, points);

  const auto across = static_cast<int>(divide_up(p.out.matrix.cols, Tile::columns));
  const int tile_step = layout.column_tiles * Tile::parts * 32;
  for (int64_t task = blockIdx.x; task / across * Tile::rows < count; task += gridDim.x) {
    const int first_row = static_cast<int>(task / across) * Tile::rows;
    const int first_column = static_cast<int>(task % across) * Tile::columns;
    // Columns past the last read some other's weights, and are not stored.
    const int column_tile = min(first_column / 8 + warp_index() % WN * NT, layout.column_tiles - NT);
    const auto* weights =
        &vector_at<const Registers>(p.fragments) + column_tile * Tile::parts * 32 + lane_index();
    float totals[MT][NT][4] = {};
    int listed = 0;
    do {
      const int lengths = Tile::list_edges(p, first_row + own_first, count, listed, edges);
      ROLLED for (int chunk = 0; chunk < layout.chunks; ++chunk) {
        Tile::aggregate_rows(p, edges, lengths, points, chunk, tile);
        Tile::multiply_by_weights(tile, weights + int64_t{chunk} * layout.k_tiles * tile_step, layout.k_tiles,
                                  tile_step, totals);
      }
      listed += p.table.width;
    } while (Tile::has_more(p.table, first_row, count, listed));
    Tile::store(p.out, totals, first_row, count, first_column, reinterpret_cast<float*>(tile));
  }
}

// `Blocks` of a 16-bit kernel should share an SM. Floats take twice the shared memory, so half as many do.
template <int V, int MT, int WN, int WK, int NT, int Blocks>
constexpr TileShape convolution_shape(const char* name) {
  using Tile = ConvolutionTile<Half, V, MT, WN, WK, NT>;
  struct Calls {
    static int shared_bytes(Storage type, int width) {
      return type != Storage::float32 ? Tile::shared_bytes(width)
                                      : ConvolutionTile<float, V, MT, WN, WK, NT>::shared_bytes(width);
    }
    static bool fits(const Card& card, Storage type, int width) {
      return shared_bytes(type, width) <= card.max_shared_bytes;
    }
    static void convolve(Queue& queue, const ConvolveParams& p) {
      const auto kernel = by_storage(p.features.type, [](auto value) {
        using T = decltype(value);
        return convolve_kernel<T, V, MT, WN, WK, NT, (Blocks + parts_of<T> - 1) / parts_of<T>>;
      });
      launch(queue, "convolve", kernel, p, p.out.rows,
             divide_up(p.out.rows.capacity, Tile::rows) * divide_up(p.out.matrix.cols, Tile::columns),
             32 * Tile::warps, shared_bytes(p.features.type, p.table.width));
    }
  };
  return {name, Tile::rows, Tile::columns, 8 * V, Calls::fits, Calls::convolve, nullptr};
}

}  // namespace
}  // namespace kpconv::cuda
