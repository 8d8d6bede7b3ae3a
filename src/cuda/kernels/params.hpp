#pragma once

/// What CUDA's own kernels take, and how they are launched. nvcc reads this header, so it is C++17.

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define KPCONV_EVERYWHERE __host__ __device__
#else
#define KPCONV_EVERYWHERE
#endif

namespace kpconv::cuda {

using std::int64_t;

/// The rows of an array. With `count`, which lies on the device, only that many of them are in use.
struct Rows {
  int capacity = 0;
  const int* count = nullptr;
};

struct Points {
  const float* data = nullptr;
  int64_t stride = 0;
  Rows rows;
};

/// As `ElementType`.
enum class Storage { float32, float16, bfloat16 };

struct Matrix {
  void* data = nullptr;
  int64_t stride = 0;
  int rows = 0;
  int cols = 0;
  Storage type = Storage::float32;
  int vector = 1;  ///< 8, 4 or 1: that many adjacent values can be moved at once, from any multiple of it.
};

/// An entry outside the supports is padding.
struct Table {
  const int* data = nullptr;
  int64_t stride = 0;
  int width = 0;
  /// Makes it the reverse of a convolution's table, whose rows have any length. They are taken `width` at a
  /// time.
  const int* starts = nullptr;
};

/// `matrix = leaky_relu(y + bias + residual, negative_slope)`.
struct Output {
  Matrix matrix;
  Rows rows;
  const float* bias = nullptr;
  Matrix residual;
  Table residual_rows;
  float negative_slope = 1;
  int* status = nullptr;  ///< Gets `overflowed` if a value does not fit the matrix's type.
};

/// The bits of a pass's status.
constexpr int overflowed = 1, over_capacity = 2;

struct PackParams {
  const float* weights;  ///< Dense `[kernel_size * inputs, outputs]`.
  int kernel_size, inputs, outputs;
  Storage type;  ///< Of the features that they will meet.
  unsigned* fragments;
};

constexpr int max_kernel_points = 16, max_convolution_width = 128, max_search_width = 64;

struct ConvolveParams {
  Points queries, supports, kernel_points;
  Table table;
  Matrix features;
  const unsigned* fragments;
  int influence;  ///< As `Influence` numbers them.
  float falloff;  ///< The inverse of the extent, or the Gaussian's rate.
  Output out;
};

/// A weight gradient is `splits` dense matrices, each summed over `split_rows` rows, which the caller adds.
struct Splits {
  float* partials;
  int splits, split_rows;
};

struct ConvolutionGradientParams {
  ConvolveParams layer;  ///< Without its weights and its output.
  Matrix gradient;
  Splits out;
};

struct LinearGradientParams {
  Matrix features, gradient;
  Splits out;
};

/// The rows of a split are a multiple of this.
constexpr int gradient_tile_rows = 32;

struct LinearParams {
  Matrix features;
  const unsigned* fragments;
  Output out;
};

/// For the kernels with a thread for every four channels of a row.
struct RowParams {
  Matrix features;
  Table table;  ///< Without one, a gather takes row i for row i.
  bool padding_is_zero = false;
  Output out;
};

struct DepthwiseParams {
  RowParams rows;
  const int* nearest_points;  ///< With `influences`, the `ClosestLinks` of the portable kernels.
  const float* influences;
  Matrix weights, attention;
  int heads;
};

/// Orders points by their cell's x, y and z, and then by their index.
struct alignas(16) CellKey {
  unsigned x, y, z, index;
};

constexpr int max_splitters = 16384, cell_tile = 256;

struct SubsampleParams {
  Points points;
  float inverse_cell;

  // Scratch. The others have a value for each point.
  CellKey* splitters;  ///< `max_splitters`
  int* bucket_starts;  ///< `max_splitters + 3`
  int* tile_cells;     ///< For each `cell_tile` points.
  int *buckets, *slots, *sorted_buckets;
  CellKey* keys;
  unsigned char* kinds;

  int *members, *starts;  ///< As in `Cells`.
  int* cell_of_points;    ///< Optional.
  int* cell_count;
  int cell_capacity;
  int* status;  ///< Gets `over_capacity`. Optional if there is room for a cell for each point.
};

struct MeansParams {
  const int *members, *starts;
  Rows cells;
  Matrix values, out;  ///< Both in float32.
};

/// The first row of each of several clouds, then the number of rows. Null for one cloud.
struct Clouds {
  const int* starts = nullptr;
  int count = 1;
};

struct alignas(16) GridEntry {
  float x, y, z;
  int index;
};

struct alignas(8) GridBucket {
  int start, size;
};

struct GridParams {
  Points supports;
  Clouds clouds;
  double inverse_cell;
  int* counts;  ///< For each bucket. Zero before the grid is built, and again afterwards.
  GridBucket* buckets;
  int* cursor;
  int* slots;
  GridEntry* entries;
};

/// The buckets of a grid with this many points.
KPCONV_EVERYWHERE constexpr int64_t grid_buckets(int64_t points) {
  int64_t buckets = 1024;
  while (buckets < 2 * points && buckets < (1 << 30)) buckets *= 2;
  return buckets;
}

struct SearchParams {
  GridParams grid;
  Points queries;
  Clouds clouds;
  float squared_radius;
  int* table;
  int64_t stride;
  int width;
};

constexpr int tree_leaf_points = 8;

/// As in `gpu::TreeSearch`.
struct NearestParams {
  Points queries;
  Clouds clouds;
  const int *order, *support_starts;
  int supports, height;
  const GridEntry *entries, *boxes;
  unsigned long long limit;
  int* table;
  int64_t stride;
  int width;
};

constexpr int max_scan_features = 32;

struct ReadScanParams {
  const float* scan;
  int64_t stride;
  int rows;
  int feature_count;
  struct Feature {
    int column;  ///< -1 for a constant, which is the offset.
    float scale, offset;
  } features[max_scan_features];
  float* out;  ///< Dense rows of x, y, z and the features.
  int* count;
  int* status;
};

struct WriteLabelsParams {
  Matrix logits;
  const int *cell_of_points, *codes, *status;
  int rows;
  int* labels;
  int64_t stride;
};

struct CheckTableParams {
  Table table;
  int rows, supports;
  /// In host memory. An entry outside `[-1, supports]` is stored in its low half, and `supports + 2` in the
  /// high.
  unsigned long long* complaint;
};

struct ClearParams {
  int* values;
  int64_t count;
};

/// One launch, with a copy of its kernel's one argument.
struct Launch {
  const char* name;
  const void* kernel;
  void (*call_on_host)(const Launch& launch);  ///< For the emulator, whose kernels are plain functions.
  int blocks;
  int threads;
  int shared_bytes;
  alignas(16) std::byte params[512];
};

struct Card {
  int architecture = 0;  ///< Such as 86.
  int processors = 0;
  int max_shared_bytes = 0;  ///< For one block.
};

/// Runs launches in order, or records them.
class Queue {
 public:
  virtual ~Queue() = default;
  virtual void push(const Launch& launch) = 0;
  Card card;
};

/// A tile of a convolution or of a linear layer, for the table that chooses one.
struct TileShape {
  const char* name;
  int rows, columns;
  int channels;  ///< Of a convolution: how many it takes at a time.
  bool (*fits)(const Card& card, Storage type, int table_width);
  void (*convolve)(Queue& queue, const ConvolveParams& params);
  void (*linear)(Queue& queue, const LinearParams& params);
};

/// The launches of all kernels. nvcc compiles one of these, and the emulator another from the same files.
struct Kernels {
  const TileShape* shapes;
  int shape_count;
  int (*convolution_chunk)(int inputs);
  int64_t (*convolution_fragment_words)(const PackParams& params);
  int64_t (*linear_fragment_words)(const PackParams& params);
  void (*pack_convolution)(Queue&, const PackParams&);
  void (*pack_linear)(Queue&, const PackParams&);
  /// How many blocks a split takes, or 0 if they do not fit the card.
  int64_t (*convolution_gradient_blocks)(const Card&, const ConvolutionGradientParams&);
  int64_t (*linear_gradient_blocks)(const LinearGradientParams&);
  void (*convolution_gradient)(Queue&, const ConvolutionGradientParams&);
  void (*linear_gradient)(Queue&, const LinearGradientParams&);
  void (*convolve_depthwise)(Queue&, const DepthwiseParams&);
  void (*max_pool)(Queue&, const RowParams&);
  void (*gather_rows)(Queue&, const RowParams&);
  void (*group_cells)(Queue&, const SubsampleParams&);
  void (*cell_means)(Queue&, const MeansParams&);
  void (*build_grid)(Queue&, const GridParams&);
  void (*drop_duplicates)(Queue&, const SearchParams&);
  void (*search)(Queue&, const SearchParams&);
  void (*select_nearest)(Queue&, const NearestParams&);
  void (*read_scan)(Queue&, const ReadScanParams&);
  void (*write_labels)(Queue&, const WriteLabelsParams&);
  void (*check_table)(Queue&, const CheckTableParams&);
  void (*clear)(Queue&, const ClearParams&);
};

/// Those that nvcc compiled.
const Kernels& compiled_kernels();

}  // namespace kpconv::cuda
