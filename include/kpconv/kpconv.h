#ifndef KPCONV_KPCONV_H
#define KPCONV_KPCONV_H

/// The C interface. It is C99, and each call does what its namesake in the C++ headers does.
///
/// Errors. A call that can fail returns a `kpconv_status`, and `kpconv_last_error` then names the cause. Any
/// such call may give `KPCONV_INVALID_ARGUMENT` (a null pointer, or a wrong shape, type, index or option,
/// found before anything is written) or `KPCONV_OUT_OF_MEMORY`. One that takes a context may also give
/// `KPCONV_DEVICE_FAILURE` or `KPCONV_CANCELLED`, and `KPCONV_DEVICE_UNAVAILABLE` in a forked child whose
/// parent opened that GPU. Other codes are named where they apply.
///
/// Memory. No call keeps a pointer that it is given, except for a context's stream and `user`. A handle is
/// released by its `_destroy` function, and a result by `kpconv_free`, in any order. These accept null, which
/// is what a failed call leaves in its last argument.
///
/// Threads. A context, with the indices, readers and writers made from it, serves one call at a time, and
/// refuses a second. Any number of threads may share a `const` handle or a result; a call that takes any
/// other handle needs it to itself. Calls that take no handle are thread-safe. A context that is in a call
/// when another thread forks refuses every call in the child.
///
/// Growth. Set an option struct's `size` to its `sizeof`, and zero the members that you leave to the library:
/// `kpconv_context_options options = {.size = sizeof options, .device = "cpu"};`. A null pointer gives all
/// the defaults. Later versions add members at the end, and still take the shorter struct. A member that this
/// version does not know must be zero, or the call gives `KPCONV_UNSUPPORTED`. A struct that the library
/// hands over by pointer may gain members at its end too, unless some struct holds it by value or as a list's
/// items, as with `kpconv_matrix` and `kpconv_device`. Those, and all other structs, never change.

#include <stddef.h>
#include <stdint.h>

#include <kpconv/export.hpp>

#ifdef __cplusplus
extern "C" {
#endif

// ---- Errors and results ----

typedef int32_t kpconv_status;
enum {
  KPCONV_OK = 0,
  KPCONV_INVALID_ARGUMENT = 1,
  KPCONV_INVALID_FILE = 2,        ///< A file that is cut, damaged or of another kind.
  KPCONV_IO = 3,                  ///< A file could not be opened, read or written.
  KPCONV_UNSUPPORTED = 4,         ///< Valid input that this build cannot handle.
  KPCONV_MODEL_MISMATCH = 5,      ///< The model does not fit the input.
  KPCONV_DEVICE_UNAVAILABLE = 6,  ///< The device asked for is absent or cannot be used.
  KPCONV_DEVICE_FAILURE = 7,      ///< The device failed while working.
  KPCONV_OUT_OF_MEMORY = 8,
  KPCONV_CANCELLED = 9,  ///< The context's `should_stop` asked to stop. Outputs may be partly written.
  KPCONV_INTERNAL = 10   ///< Any other failure.
};

/// "major.minor.patch".
KPCONV_API const char* kpconv_version(void);

/// Why this thread's last failed call failed, in words for an end user. Valid until its next failure.
KPCONV_API const char* kpconv_last_error(void);

/// Releases a result, which is anything that a call gave through a `const T**` named `result`, with all that
/// it points to.
KPCONV_API void kpconv_free(const void* result);

// ---- Matrices and lists ----

typedef int32_t kpconv_type;
enum {
  KPCONV_FLOAT32 = 0,
  KPCONV_FLOAT64 = 1,
  KPCONV_INT32 = 2,
  KPCONV_INT64 = 3,
  KPCONV_FLOAT16 = 4,
  KPCONV_BFLOAT16 = 5
};

typedef int32_t kpconv_memory;
enum { KPCONV_HOST = 0, KPCONV_DEVICE = 1 };

/// A row-major matrix that someone else owns: `{data, n, 3}` is n dense rows of three floats on the host.
/// Matrices are `KPCONV_FLOAT32` unless a call says otherwise. An optional one is left out with null.
///
/// The convolutions, `kpconv_linear`, `kpconv_max_pool`, `kpconv_nearest_upsample` and their backward calls
/// also take their features, their result and the gradients of those two as `KPCONV_FLOAT16` or
/// `KPCONV_BFLOAT16`. Sums are in float32, and a result that overflows is not finite.
///
/// Device memory is that of the call's context, and is used in place. On CUDA `data` is any device pointer.
/// On OpenCL it is an opaque handle from `kpconv_allocate` or another result, and must not be offset.
typedef struct kpconv_matrix {
  void* data;  ///< Aligned for its type. Inputs are only read.
  int64_t rows;
  int64_t cols;
  int64_t stride;  ///< Elements from one row to the next: at least `cols`, or 0 for `cols`.
  kpconv_type type;
  kpconv_memory memory;
} kpconv_matrix;

/// Lists are in host memory. A null pointer to one is an empty one.
typedef struct kpconv_int32s {
  const int32_t* items;
  int64_t count;
} kpconv_int32s;

/// As lengths, this holds the number of points of each cloud in a batch, and empty means one cloud.
typedef struct kpconv_int64s {
  const int64_t* items;
  int64_t count;
} kpconv_int64s;

typedef struct kpconv_doubles {
  const double* items;
  int64_t count;
} kpconv_doubles;

typedef struct kpconv_strings {
  const char* const* items;
  int64_t count;
} kpconv_strings;

// ---- Devices and contexts ----

typedef struct kpconv_device {
  const char* id;       ///< "cpu", "cuda:0", "opencl:1"; plain "cuda" or "opencl" for a back end with none.
  const char* name;     ///< The hardware, for people.
  const char* problem;  ///< Why it is not usable.
  const char* advice;   ///< What would make it usable.
  int32_t gpu;
  int32_t usable;
} kpconv_device;

typedef struct kpconv_devices {
  const kpconv_device* items;
  int64_t count;
} kpconv_devices;

/// Every device of every back end, and an unusable entry for each back end that has none.
KPCONV_API kpconv_status kpconv_list_devices(const kpconv_devices** result);

typedef int32_t kpconv_precision;
enum {
  KPCONV_PRECISION_STANDARD = 0,  ///< Factors keep 16 significant bits or more.
  KPCONV_PRECISION_FAST = 1,      ///< Factors may be rounded to about 11 significant bits.
  KPCONV_PRECISION_HALF = 2  ///< A model keeps its features and weights in float16, where the device can.
};

typedef void (*kpconv_work)(void* data);

/// Callbacks are optional, run on the calling thread, get `user`, and must return normally.
typedef struct kpconv_context_options {
  size_t size;
  /// "auto" (the default), "cpu", "cuda[:N]" or "opencl[:N]". A list such as "cuda:0,cuda:1", or "all",
  /// shares the tiles of a segmentation among several devices.
  const char* device;
  int32_t threads;  ///< The most CPU threads to use; 0 is one for each core. Results do not depend on it.
  kpconv_precision precision;
  /// Points to the `cudaStream_t` to queue all work on, which may be the null stream, and must outlive the
  /// context. Without it the context makes its own.
  void* const* cuda_stream;
  void* user;
  void (*on_warning)(void* user, const char* message);
  /// The points labelled so far by a segmentation, or the files read so far by a training.
  void (*on_progress)(void* user, int64_t done, int64_t total);
  /// Return non-zero to end the call with `KPCONV_CANCELLED`. It is asked before and after each other
  /// callback, after each tile or training step, and at the poll interval in other long work on the CPU.
  int32_t (*should_stop)(void* user);
  /// For a program that alternates these calls with OpenMP loops: its runtime's `GOMP_parallel`, which GCC's,
  /// LLVM's and Intel's all have. CPU work then runs on those threads, and does not compete with them.
  void (*openmp_parallel)(kpconv_work work, void* data, uint32_t threads, uint32_t flags);
  /// With `cuda_stream`, the source of all device memory. It returns a multiple of 16, or null if there is no
  /// room.
  void* (*cuda_allocate)(void* user, size_t bytes);
  /// Work on the block may still be queued on that stream. It is called on any thread, and for a result that
  /// outlives the context.
  void (*cuda_release)(void* user, void* block);
  /// On CUDA, a call does not wait for the check of a table in device memory. An index that is out of range
  /// counts as padding, and the error comes from a later call with a table, or from `kpconv_synchronize`.
  int64_t defer_table_checks;
} kpconv_context_options;

/// A device, its stream or threads, and scratch memory that calls reuse. Results in host memory are complete
/// when a call returns. Those in device memory are complete in the stream's order.
typedef struct kpconv_context kpconv_context;

/// Opens a device. Gives `KPCONV_DEVICE_UNAVAILABLE` if one that is named cannot be used.
KPCONV_API kpconv_status kpconv_context_create(const kpconv_context_options* options,
                                               kpconv_context** context);
/// Releases a context. What was made from it stays valid.
KPCONV_API void kpconv_context_destroy(kpconv_context* context);

/// The seconds between two calls of `should_stop` inside long work: 0.05 at first, and infinity for never.
KPCONV_API kpconv_status kpconv_context_set_poll_interval(kpconv_context* context, double seconds);

typedef struct kpconv_context_info {
  kpconv_device device;
  const char* reason;                ///< Why this device was chosen, as a phrase for people.
  kpconv_devices labelling_devices;  ///< Those that a segmentation runs on.
  int64_t threads;
} kpconv_context_info;

/// Says what a context runs on.
KPCONV_API kpconv_status kpconv_context_describe(kpconv_context* context, const kpconv_context_info** result);

/// Waits for all queued work.
KPCONV_API kpconv_status kpconv_synchronize(kpconv_context* context);

/// An uninitialised dense matrix on the context's device. The CPU's device memory is host memory.
KPCONV_API kpconv_status kpconv_allocate(kpconv_context* context, int64_t rows, int64_t cols,
                                         kpconv_type type, const kpconv_matrix** result);

/// Copies between matrices of one shape and type, wherever each lives.
KPCONV_API kpconv_status kpconv_copy(kpconv_context* context, const kpconv_matrix* from,
                                     const kpconv_matrix* to);

typedef struct kpconv_check {
  const char* name;
  const char* detail;  ///< What it was compared with, or what went wrong.
  int64_t passed;
} kpconv_check;

typedef struct kpconv_checks {
  const kpconv_check* items;
  int64_t count;
} kpconv_checks;

/// Runs every operator on the context's device, against known values and against the CPU.
KPCONV_API kpconv_status kpconv_selftest(kpconv_context* context, const kpconv_checks** result);

// ---- Subsampling and search ----
//
// Points are `[N, 3]` and features `[N, C]`. A batch is several clouds stacked, with their lengths. A
// neighbour table is `KPCONV_INT32 [M, H]`, indexes the stacked supports, and is padded with -1; as input,
// the support count is padding too. Each matrix may be on the host or on the device. An output must not
// overlap an input. A result's matrices are dense, and live where the call's first matrix does.
//
// Every device gives the same bits. Rows are nearest first, with ties to the lower index. A point that is not
// finite has no neighbours, is nobody's, and is never sampled.

typedef struct kpconv_subsample_options {
  size_t size;
  kpconv_int64s lengths;
  const kpconv_matrix* features;  ///< `[N, C]`, averaged.
  const kpconv_matrix* labels;    ///< `KPCONV_INT32 [N, 1]`; the commonest wins, the lowest on a tie.
} kpconv_subsample_options;

typedef struct kpconv_subsampled {
  kpconv_matrix points;    ///< `[M, 3]` of the input's type, ordered by cloud, then by cell x, y, z.
  kpconv_int64s lengths;   ///< One for each cloud.
  kpconv_matrix features;  ///< `[M, C]`, or `[0, 0]` where none were given.
  kpconv_matrix labels;    ///< `KPCONV_INT32 [M, 1]`, or `[0, 0]`.
  kpconv_matrix inverse;   ///< `KPCONV_INT32 [N, 1]`: each input point's row, or -1 if it is not finite.
} kpconv_subsampled;

/// Replaces the points of each occupied cell by their mean. On the host they may be `KPCONV_FLOAT64`.
KPCONV_API kpconv_status kpconv_grid_subsample(kpconv_context* context, const kpconv_matrix* points,
                                               double cell, const kpconv_subsample_options* options,
                                               const kpconv_subsampled** result);

typedef struct kpconv_search_options {
  size_t size;
  kpconv_int64s query_lengths;
  kpconv_int64s support_lengths;  ///< An index has its own, and refuses these.
  int64_t unsorted;               ///< Lets a ragged search leave each row in any order, which is quicker.
} kpconv_search_options;

/// Fills the table `out`, `[M, H]`, with each query's H nearest supports that are closer than `radius`.
KPCONV_API kpconv_status kpconv_radius_search(kpconv_context* context, const kpconv_matrix* queries,
                                              const kpconv_matrix* supports, double radius,
                                              const kpconv_search_options* options, const kpconv_matrix* out);

/// The same at any distance.
KPCONV_API kpconv_status kpconv_knn_search(kpconv_context* context, const kpconv_matrix* queries,
                                           const kpconv_matrix* supports,
                                           const kpconv_search_options* options, const kpconv_matrix* out);

/// All supports closer than `radius`, in a table `[M, longest row]` with one column at least. Waits for the
/// device.
KPCONV_API kpconv_status kpconv_radius_search_padded(kpconv_context* context, const kpconv_matrix* queries,
                                                     const kpconv_matrix* supports, double radius,
                                                     const kpconv_search_options* options,
                                                     const kpconv_matrix** result);

/// Query i's neighbours are `indices[offsets[i]]` up to `indices[offsets[i + 1]]`.
typedef struct kpconv_ragged_neighbors {
  kpconv_matrix offsets;  ///< `KPCONV_INT64 [M + 1, 1]`, from 0.
  kpconv_matrix indices;  ///< `KPCONV_INT32 [offsets[M], 1]`
} kpconv_ragged_neighbors;

/// The same neighbours without padding. Waits for the device.
KPCONV_API kpconv_status kpconv_radius_search_ragged(kpconv_context* context, const kpconv_matrix* queries,
                                                     const kpconv_matrix* supports, double radius,
                                                     const kpconv_search_options* options,
                                                     const kpconv_ragged_neighbors** result);

/// A copy of some supports on a context's device, prepared for any number of searches on that context.
typedef struct kpconv_index kpconv_index;

/// Copies and sorts `supports`. `radius` is the widest that will be searched; 0 allows only
/// `kpconv_index_knn_search`.
KPCONV_API kpconv_status kpconv_index_create(kpconv_context* context, const kpconv_matrix* supports,
                                             const kpconv_int64s* lengths, double radius,
                                             kpconv_index** index);
/// Releases an index.
KPCONV_API void kpconv_index_destroy(kpconv_index* index);

/// As `kpconv_radius_search`.
KPCONV_API kpconv_status kpconv_index_radius_search(kpconv_index* index, const kpconv_matrix* queries,
                                                    double radius, const kpconv_search_options* options,
                                                    const kpconv_matrix* out);
/// As `kpconv_knn_search`.
KPCONV_API kpconv_status kpconv_index_knn_search(kpconv_index* index, const kpconv_matrix* queries,
                                                 const kpconv_search_options* options,
                                                 const kpconv_matrix* out);
/// As `kpconv_radius_search_padded`.
KPCONV_API kpconv_status kpconv_index_radius_search_padded(kpconv_index* index, const kpconv_matrix* queries,
                                                           double radius,
                                                           const kpconv_search_options* options,
                                                           const kpconv_matrix** result);
/// As `kpconv_radius_search_ragged`.
KPCONV_API kpconv_status kpconv_index_radius_search_ragged(kpconv_index* index, const kpconv_matrix* queries,
                                                           double radius,
                                                           const kpconv_search_options* options,
                                                           const kpconv_ragged_neighbors** result);

typedef struct kpconv_farthest_point_options {
  size_t size;
  kpconv_int64s lengths;
  kpconv_int64s starts;  ///< Each cloud's first sample, counted within that cloud. Empty means 0 for all.
} kpconv_farthest_point_options;

/// Takes `counts[b]` points of cloud b, each the farthest from all taken before it. `out` is
/// `KPCONV_INT32 [sum of counts, 1]` and gets their rows in that order, with -1 where a cloud runs out.
KPCONV_API kpconv_status kpconv_farthest_point_sample(kpconv_context* context, const kpconv_matrix* points,
                                                      const kpconv_int64s* counts,
                                                      const kpconv_farthest_point_options* options,
                                                      const kpconv_matrix* out);

// ---- Prepared arguments ----
//
// Each gives a copy of its matrix on the context's device, which must not be written. Pass it to any call in
// the original's place, and that context skips the work that it has done.

/// Checks a neighbour table's indices once. Backward calls also reverse it only once.
KPCONV_API kpconv_status kpconv_prepare_table(kpconv_context* context, const kpconv_matrix* table,
                                              int64_t support_count, const kpconv_matrix** result);

/// Packs `[kernel_size * Cin, Cout]` weights once. A linear layer has a kernel size of 1.
KPCONV_API kpconv_status kpconv_pack_weights(kpconv_context* context, const kpconv_matrix* weights,
                                             int64_t kernel_size, const kpconv_matrix** result);

// ---- Convolutions ----
//
// `queries` is `[M, 3]`, `supports` `[N, 3]`, `table` `[M, H]`, `features` `[N, Cin]`, `out` `[M, Cout]` and
// `kernel_points` `[K, 3]`. A `_backward` call takes the arguments of its forward call, then `gradient`, the
// loss's gradient by `out`. Positions have no gradients. "C values" are one row or one dense column. The same
// input on the same device gives the same bits.

typedef int32_t kpconv_influence;
enum { KPCONV_INFLUENCE_LINEAR = 0, KPCONV_INFLUENCE_GAUSSIAN = 1, KPCONV_INFLUENCE_CONSTANT = 2 };

typedef int32_t kpconv_aggregation;
enum { KPCONV_AGGREGATION_SUM = 0, KPCONV_AGGREGATION_CLOSEST = 1 };

typedef struct kpconv_convolve_options {
  size_t size;
  kpconv_influence influence;
  kpconv_aggregation aggregation;
  /// Divides each row by the number of its neighbours whose features sum to more than 0. Rigid only.
  int64_t count_normalized;
  const kpconv_matrix* bias;  ///< Cout values, added last.
} kpconv_convolve_options;

/// Where a backward call writes. Each has the shape of the argument of its name, and is overwritten. One that
/// is null is not computed, and one that the layer does not have is refused.
typedef struct kpconv_gradients {
  size_t size;
  const kpconv_matrix* features;
  const kpconv_matrix* weights;
  const kpconv_matrix* bias;
  const kpconv_matrix* offsets;
  const kpconv_matrix* attention;
} kpconv_gradients;

/// Rigid KPConv. `weights` is `[K, Cin, Cout]` viewed as `[K * Cin, Cout]`.
KPCONV_API kpconv_status kpconv_convolve(kpconv_context* context, const kpconv_matrix* queries,
                                         const kpconv_matrix* supports, const kpconv_matrix* table,
                                         const kpconv_matrix* features, const kpconv_matrix* kernel_points,
                                         const kpconv_matrix* weights, double extent,
                                         const kpconv_convolve_options* options, const kpconv_matrix* out);
/// Its gradients by the features, weights and bias.
KPCONV_API kpconv_status kpconv_convolve_backward(kpconv_context* context, const kpconv_matrix* queries,
                                                  const kpconv_matrix* supports, const kpconv_matrix* table,
                                                  const kpconv_matrix* features,
                                                  const kpconv_matrix* kernel_points,
                                                  const kpconv_matrix* weights, double extent,
                                                  const kpconv_convolve_options* options,
                                                  const kpconv_matrix* gradient, const kpconv_gradients* out);

/// Each query moves the kernel points by `offsets * extent`, with `offsets [M, 3K]`. With `[M, 4K]`,
/// `2 sigmoid` of the last K columns scales each kernel point's sum.
KPCONV_API kpconv_status kpconv_convolve_deformable(
    kpconv_context* context, const kpconv_matrix* queries, const kpconv_matrix* supports,
    const kpconv_matrix* table, const kpconv_matrix* features, const kpconv_matrix* kernel_points,
    const kpconv_matrix* weights, const kpconv_matrix* offsets, double extent,
    const kpconv_convolve_options* options, const kpconv_matrix* out);
/// Its gradients by the features, weights, bias and offsets.
KPCONV_API kpconv_status kpconv_convolve_deformable_backward(
    kpconv_context* context, const kpconv_matrix* queries, const kpconv_matrix* supports,
    const kpconv_matrix* table, const kpconv_matrix* features, const kpconv_matrix* kernel_points,
    const kpconv_matrix* weights, const kpconv_matrix* offsets, double extent,
    const kpconv_convolve_options* options, const kpconv_matrix* gradient, const kpconv_gradients* out);

/// A deformable layer's regulariser is `2 fit + repulse`. Writes `fit` and `repulse` to `terms`, `[1, 2]`,
/// and the regulariser's gradient to the optional `offset_gradient`.
KPCONV_API kpconv_status kpconv_deformation_loss(kpconv_context* context, const kpconv_matrix* queries,
                                                 const kpconv_matrix* supports, const kpconv_matrix* table,
                                                 const kpconv_matrix* kernel_points,
                                                 const kpconv_matrix* offsets, double extent,
                                                 double repulse_extent, const kpconv_matrix* terms,
                                                 const kpconv_matrix* offset_gradient);

typedef struct kpconv_depthwise_options {
  size_t size;
  kpconv_influence influence;
  const kpconv_matrix* attention;  ///< Makes it KPConvX: `[M, K * P]` before the sigmoid, where P divides C.
  const kpconv_matrix* bias;       ///< C values, added last.
} kpconv_depthwise_options;

/// KPConvD: each neighbour is scaled by the row of `weights`, `[K, C]`, of its nearest kernel point.
KPCONV_API kpconv_status kpconv_convolve_depthwise(kpconv_context* context, const kpconv_matrix* queries,
                                                   const kpconv_matrix* supports, const kpconv_matrix* table,
                                                   const kpconv_matrix* features,
                                                   const kpconv_matrix* kernel_points,
                                                   const kpconv_matrix* weights, double extent,
                                                   const kpconv_depthwise_options* options,
                                                   const kpconv_matrix* out);
/// Its gradients by the features, weights, bias and attention.
KPCONV_API kpconv_status kpconv_convolve_depthwise_backward(
    kpconv_context* context, const kpconv_matrix* queries, const kpconv_matrix* supports,
    const kpconv_matrix* table, const kpconv_matrix* features, const kpconv_matrix* kernel_points,
    const kpconv_matrix* weights, double extent, const kpconv_depthwise_options* options,
    const kpconv_matrix* gradient, const kpconv_gradients* out);

typedef int32_t kpconv_fixed_points;
enum { KPCONV_FIXED_CENTER = 0, KPCONV_FIXED_NONE = 1, KPCONV_FIXED_VERTICALS = 2 };

typedef struct kpconv_kernel_point_options {
  size_t size;
  uint64_t seed;        ///< Decides the noise and the turn.
  const double* noise;  ///< The standard deviation added to every coordinate, in radii. Null takes 0.01.
  int32_t unturned;     ///< Leaves out the turn about z by a random angle.
  kpconv_fixed_points fixed;
} kpconv_kernel_point_options;

/// Spreads `count` points, from 1 to 65,536, for a search radius. Gives `[count, 3]` on the host, with the
/// same bits on every machine.
KPCONV_API kpconv_status kpconv_make_kernel_points(kpconv_context* context, int64_t count, double radius,
                                                   const kpconv_kernel_point_options* options,
                                                   const kpconv_matrix** result);

/// The same on concentric shells, such as {1, 14, 28}, for KPConvD and KPConvX.
KPCONV_API kpconv_status kpconv_make_shell_kernel_points(kpconv_context* context,
                                                         const kpconv_int64s* shell_sizes, double radius,
                                                         const kpconv_kernel_point_options* options,
                                                         const kpconv_matrix** result);

// ---- Other layers ----
//
// `features` is `[N, C]`. `gradient` has the shape of the forward call's `out`. A backward call whose `out`
// is a matrix writes the gradient of the features there.

typedef int32_t kpconv_padding;
enum {
  KPCONV_PADDING_ZERO = 0,    ///< Padding is a feature of 0, as in KPConv-PyTorch.
  KPCONV_PADDING_IGNORED = 1  ///< The true maximum. An empty row still gives 0.
};

/// Each channel's maximum over each row of the table. `out` is `[M, C]`.
KPCONV_API kpconv_status kpconv_max_pool(kpconv_context* context, const kpconv_matrix* features,
                                         const kpconv_matrix* table, kpconv_padding padding,
                                         const kpconv_matrix* out);
/// Its gradient, `[N, C]`. That of a maximum goes to the lowest support that holds it.
KPCONV_API kpconv_status kpconv_max_pool_backward(kpconv_context* context, const kpconv_matrix* features,
                                                  const kpconv_matrix* table, kpconv_padding padding,
                                                  const kpconv_matrix* gradient, const kpconv_matrix* out);

/// The features that the table's first column names, or zeros for padding. `out` is `[M, C]`.
KPCONV_API kpconv_status kpconv_nearest_upsample(kpconv_context* context, const kpconv_matrix* features,
                                                 const kpconv_matrix* table, const kpconv_matrix* out);
/// Its gradient, with a row for each of the coarse points that the table indexes.
KPCONV_API kpconv_status kpconv_nearest_upsample_backward(kpconv_context* context, const kpconv_matrix* table,
                                                          const kpconv_matrix* gradient,
                                                          const kpconv_matrix* out);

typedef int32_t kpconv_pooling;
enum { KPCONV_POOLING_MAX = 0, KPCONV_POOLING_MEAN = 1 };

/// Pools the rows of each cell, with `inverse` as `kpconv_grid_subsample` gives it. `out` is `[M, C]`.
KPCONV_API kpconv_status kpconv_pool_cells(kpconv_context* context, const kpconv_matrix* features,
                                           const kpconv_matrix* inverse, kpconv_pooling pooling,
                                           const kpconv_matrix* out);
/// Its gradient, `[N, C]`. That of a maximum goes to the lowest row that holds it.
KPCONV_API kpconv_status kpconv_pool_cells_backward(kpconv_context* context, const kpconv_matrix* features,
                                                    const kpconv_matrix* inverse, kpconv_pooling pooling,
                                                    const kpconv_matrix* gradient, const kpconv_matrix* out);

/// `features * weights + bias`, with `weights [C, Cout]` and an optional bias. `out` is `[N, Cout]`.
KPCONV_API kpconv_status kpconv_linear(kpconv_context* context, const kpconv_matrix* features,
                                       const kpconv_matrix* weights, const kpconv_matrix* bias,
                                       const kpconv_matrix* out);
/// Its gradients by the features, weights and bias.
KPCONV_API kpconv_status kpconv_linear_backward(kpconv_context* context, const kpconv_matrix* features,
                                                const kpconv_matrix* weights, const kpconv_matrix* gradient,
                                                const kpconv_gradients* out);

/// The mean of each cloud's features, or zeros for an empty cloud. `out` is `[B, C]`.
KPCONV_API kpconv_status kpconv_global_average(kpconv_context* context, const kpconv_matrix* features,
                                               const kpconv_int64s* lengths, const kpconv_matrix* out);
/// Its gradient, `[N, C]`.
KPCONV_API kpconv_status kpconv_global_average_backward(kpconv_context* context, const kpconv_int64s* lengths,
                                                        const kpconv_matrix* gradient,
                                                        const kpconv_matrix* out);

/// A norm gives `(x - mean) / sqrt(variance + epsilon) * weights + bias`, `[N, C]`.
typedef struct kpconv_norm_options {
  size_t size;
  const kpconv_matrix* weights;  ///< C values.
  const kpconv_matrix* bias;     ///< C values.
  const double* epsilon;         ///< Positive. Null takes 1e-5.
} kpconv_norm_options;

/// Normalises each of `groups` runs of adjacent channels over all rows.
KPCONV_API kpconv_status kpconv_group_norm(kpconv_context* context, const kpconv_matrix* features,
                                           int64_t groups, const kpconv_norm_options* options,
                                           const kpconv_matrix* out);
/// Its gradients by the features, weights and bias.
KPCONV_API kpconv_status kpconv_group_norm_backward(kpconv_context* context, const kpconv_matrix* features,
                                                    int64_t groups, const kpconv_norm_options* options,
                                                    const kpconv_matrix* gradient,
                                                    const kpconv_gradients* out);

/// Batch norm at inference, with the running `mean` and `variance`, C values each.
KPCONV_API kpconv_status kpconv_batch_norm(kpconv_context* context, const kpconv_matrix* features,
                                           const kpconv_matrix* mean, const kpconv_matrix* variance,
                                           const kpconv_norm_options* options, const kpconv_matrix* out);
/// Its gradients by the features, weights and bias.
KPCONV_API kpconv_status kpconv_batch_norm_backward(kpconv_context* context, const kpconv_matrix* features,
                                                    const kpconv_matrix* mean, const kpconv_matrix* variance,
                                                    const kpconv_norm_options* options,
                                                    const kpconv_matrix* gradient,
                                                    const kpconv_gradients* out);

/// Batch norm in training. It moves the running moments, of which you give both or neither, by the share
/// `momentum` toward the batch's.
KPCONV_API kpconv_status kpconv_batch_norm_training(kpconv_context* context, const kpconv_matrix* features,
                                                    const kpconv_matrix* running_mean,
                                                    const kpconv_matrix* running_variance, double momentum,
                                                    const kpconv_norm_options* options,
                                                    const kpconv_matrix* out);
/// Its gradients by the features, weights and bias.
KPCONV_API kpconv_status kpconv_batch_norm_training_backward(kpconv_context* context,
                                                             const kpconv_matrix* features,
                                                             const kpconv_norm_options* options,
                                                             const kpconv_matrix* gradient,
                                                             const kpconv_gradients* out);

// ---- Clouds ----
//
// A call that reads a file may give `KPCONV_IO`, `KPCONV_INVALID_FILE` or `KPCONV_UNSUPPORTED`. One that
// writes may too, and leaves the file whole or not at all.

typedef struct kpconv_units {
  double horizontal;  ///< Metres in one unit of x and y.
  double vertical;    ///< Metres in one unit of z. Negative if z is a depth.
  int64_t degrees;    ///< x and y are longitude and latitude.
} kpconv_units;

/// What a file does not say about itself.
typedef struct kpconv_read_options {
  size_t size;
  const kpconv_units* units;  ///< Replaces the units of the coordinate reference system.
  kpconv_strings columns;     ///< For text: the name of each column, or "_" to skip it.
  const char* decimal_mark;   ///< For text: "." or ",".
  const char* class_field;    ///< The field that holds the classes, if it has an unusual name.
} kpconv_read_options;

/// A point cloud with everything else that its file held, so that writing it changes only what was set.
typedef struct kpconv_cloud kpconv_cloud;

/// Reads LAS, LAZ, PLY, PCD, text or KITTI.
KPCONV_API kpconv_status kpconv_cloud_read(kpconv_context* context, const char* path,
                                           const kpconv_read_options* options, kpconv_cloud** cloud);

/// A cloud with no fields, from a copy of `KPCONV_FLOAT64 [N, 3]` on the host.
KPCONV_API kpconv_status kpconv_cloud_create(const kpconv_matrix* points, kpconv_cloud** cloud);
/// Releases a cloud.
KPCONV_API void kpconv_cloud_destroy(kpconv_cloud* cloud);

typedef struct kpconv_cloud_info {
  kpconv_matrix points;  ///< `KPCONV_FLOAT64 [N, 3]`: the cloud's own, to read while it lives.
  const char* format;    ///< For people: "LAZ 1.4, point format 6".
  const char* crs;       ///< WKT, a code such as "EPSG:26915", or "".
  kpconv_units units;
  kpconv_strings fields;  ///< Beside the coordinates. Calls take these names in any letter case.
} kpconv_cloud_info;

/// Gives a cloud's points, and says what else it holds.
KPCONV_API kpconv_status kpconv_cloud_describe(const kpconv_cloud* cloud, const kpconv_cloud_info** result);

/// A field's values, `KPCONV_FLOAT64 [N, 1]`, after any scale and offset that the file gives it.
KPCONV_API kpconv_status kpconv_cloud_field(const kpconv_cloud* cloud, const char* name,
                                            const kpconv_matrix** result);

/// The classes as `labels_of` finds them, `KPCONV_INT32 [N, 1]`. Gives `KPCONV_INVALID_FILE` without any.
KPCONV_API kpconv_status kpconv_cloud_classification(const kpconv_cloud* cloud, const kpconv_matrix** result);

/// The value of "red", "green" and "blue" that means full brightness. For a batch this may read its file.
KPCONV_API kpconv_status kpconv_cloud_color_range(const kpconv_cloud* cloud, double* range);

typedef int32_t kpconv_field_type;
enum {
  KPCONV_FIELD_UINT8 = 0,
  KPCONV_FIELD_UINT16 = 1,
  KPCONV_FIELD_INT32 = 2,
  KPCONV_FIELD_FLOAT32 = 3,
  KPCONV_FIELD_FLOAT64 = 4
};

/// Replaces or adds a field, with a value for each point, to be stored as `type`. `description` may be null.
KPCONV_API kpconv_status kpconv_cloud_set_field(kpconv_cloud* cloud, const char* name,
                                                const kpconv_doubles* values, kpconv_field_type type,
                                                const char* description);

/// Sets the "classification" field, with a code for each point. In a cloud from LAS, -1 keeps the point's
/// class.
KPCONV_API kpconv_status kpconv_cloud_set_classification(kpconv_cloud* cloud, const kpconv_int32s* codes);

/// One point for each occupied cell, with its fields. `cell` is in the cloud's own units.
KPCONV_API kpconv_status kpconv_cloud_subsample(kpconv_context* context, const kpconv_cloud* cloud,
                                                double cell, kpconv_cloud** subsampled);

/// Fails as `kpconv_cloud_write` would for this path's format or folder once these codes are set.
KPCONV_API kpconv_status kpconv_cloud_check_writable(const kpconv_cloud* cloud, const char* path,
                                                     const kpconv_int32s* codes);

/// Writes in the format of the path's extension.
KPCONV_API kpconv_status kpconv_cloud_write(kpconv_context* context, const kpconv_cloud* cloud,
                                            const char* path);

/// Reads a file in batches, so that memory does not grow with it.
typedef struct kpconv_reader kpconv_reader;

/// Opens what `kpconv_cloud_read` reads. Damage among the points may show only in `kpconv_reader_next`.
KPCONV_API kpconv_status kpconv_reader_create(kpconv_context* context, const char* path,
                                              const kpconv_read_options* options, kpconv_reader** reader);
/// Closes the file. Batches stay valid.
KPCONV_API void kpconv_reader_destroy(kpconv_reader* reader);

typedef struct kpconv_reader_info {
  int64_t points;            ///< In the file.
  kpconv_cloud_info header;  ///< Of a batch with no points.
} kpconv_reader_info;

/// Says what the file holds.
KPCONV_API kpconv_status kpconv_reader_describe(kpconv_reader* reader, const kpconv_reader_info** result);

/// The least and the greatest x, y and z, `KPCONV_FLOAT64 [2, 3]`, or `[0, 3]` if there are none. They are
/// those that the header claims or, with `measure`, the true ones, for which the whole file is read.
KPCONV_API kpconv_status kpconv_reader_bounds(kpconv_reader* reader, int32_t measure,
                                              const kpconv_matrix** result);

/// The next whole blocks of the file: as many as fit in `points`, and at least one. Null after the last.
/// Records wider than 256 bytes may make it smaller. After a failure, rewind before you read on.
KPCONV_API kpconv_status kpconv_reader_next(kpconv_reader* reader, int64_t points, kpconv_cloud** batch);
/// Goes back to the first point.
KPCONV_API kpconv_status kpconv_reader_rewind(kpconv_reader* reader);

/// Writes a reader's batches as `kpconv_cloud_write` would write the whole.
typedef struct kpconv_writer kpconv_writer;

/// Starts a file in the format of the path's extension. Fails as `kpconv_cloud_check_writable` does.
KPCONV_API kpconv_status kpconv_writer_create(kpconv_reader* source, const char* path,
                                              kpconv_writer** writer);
/// Releases a writer. Before `kpconv_writer_finish`, this leaves nothing behind.
KPCONV_API void kpconv_writer_destroy(kpconv_writer* writer);

/// Takes each of the source's batches once, in order, all with the same fields set.
KPCONV_API kpconv_status kpconv_writer_write(kpconv_writer* writer, const kpconv_cloud* batch);

/// Makes the file appear under its name.
KPCONV_API kpconv_status kpconv_writer_finish(kpconv_writer* writer);

// ---- Models ----

/// One column of a network's input: `field * scale + offset`.
typedef struct kpconv_feature {
  const char* name;  ///< "1", "x", "y", "z", "sphere_z", "red", "local_height", a field's name, and so on.
  double scale;
  double offset;
} kpconv_feature;

typedef struct kpconv_features {
  const kpconv_feature* items;
  int64_t count;
} kpconv_features;

/// What one logit stands for.
typedef struct kpconv_class {
  int32_t code;
  const char* name;  ///< May be empty, and as input null.
} kpconv_class;

typedef struct kpconv_classes {
  const kpconv_class* items;
  int64_t count;
} kpconv_classes;

/// Settings that a training folder does not record. Given for a model file, they replace its own.
typedef struct kpconv_model_options {
  size_t size;
  kpconv_int32s neighbor_limits;
  kpconv_classes classes;
  kpconv_features features;
  // Only for a checkpoint of GeoTransformer, which needs the first two, or of Predator.
  double cell;
  int32_t groups;
  double conv_radius;  ///< In cells. 0 takes 2.5.
  const char* config;  ///< The file with a checkpoint's settings, if that is not beside it. May be null.
} kpconv_model_options;

/// A trained network. It never changes, so threads may share one, each with its own context.
typedef struct kpconv_model kpconv_model;

/// Reads a model file, a training folder or a checkpoint, or with a null path and null options the bundled
/// model for airborne lidar. May give `KPCONV_IO`, `KPCONV_INVALID_FILE` or `KPCONV_UNSUPPORTED`.
KPCONV_API kpconv_status kpconv_model_load(const char* path, const kpconv_model_options* options,
                                           kpconv_model** model);
/// Releases a model.
KPCONV_API void kpconv_model_destroy(kpconv_model* model);

/// Writes a model file, whole or not at all. May give `KPCONV_IO`.
KPCONV_API kpconv_status kpconv_model_save(const kpconv_model* model, const char* path);

typedef int32_t kpconv_task;
enum {
  KPCONV_TASK_FEATURES = 0,       ///< No logits: a backbone.
  KPCONV_TASK_SEGMENTATION = 1,   ///< Logits for each point.
  KPCONV_TASK_CLASSIFICATION = 2  ///< Logits for each cloud.
};

typedef struct kpconv_model_info {
  kpconv_task task;
  int32_t levels;
  double cell;                    ///< The input is subsampled at this size.
  double input_radius;            ///< Of the spheres that it was trained on.
  kpconv_int32s neighbor_limits;  ///< One for each level, or none if they are not known.
  kpconv_features features;
  kpconv_classes classes;
  int64_t weight_count;
  kpconv_strings outputs;  ///< The layers that it offers, apart from its logits.
} kpconv_model_info;

/// Says what a model reads and gives.
KPCONV_API kpconv_status kpconv_model_describe(const kpconv_model* model, const kpconv_model_info** result);

typedef struct kpconv_layer {
  const char* name;
  int32_t level;  ///< It has a row for each point of this level, or with -1 for each cloud.
  int64_t channels;
} kpconv_layer;

typedef struct kpconv_layers {
  const kpconv_layer* items;
  int64_t count;
} kpconv_layers;

/// Every layer, in the order of the graph.
KPCONV_API kpconv_status kpconv_model_layers(const kpconv_model* model, const kpconv_layers** result);

/// Each level's cell size. Before a pass, move map coordinates near zero by a multiple of the last.
KPCONV_API kpconv_status kpconv_model_cells(const kpconv_model* model, const kpconv_doubles** result);

/// A copy whose neighbour limits hold 90% of the rows that this raw cloud gives.
KPCONV_API kpconv_status kpconv_model_calibrate(kpconv_context* context, const kpconv_model* model,
                                                const kpconv_cloud* cloud, kpconv_model** calibrated);

/// One pass over clouds that are already subsampled at the model's cell. `features` has a column for each of
/// the model's. `out` is `[N, classes]`, or `[B, classes]` for a classifier. A backbone gives
/// `KPCONV_MODEL_MISMATCH`.
KPCONV_API kpconv_status kpconv_model_forward(kpconv_context* context, const kpconv_model* model,
                                              const kpconv_matrix* points, const kpconv_matrix* features,
                                              const kpconv_int64s* lengths, const kpconv_matrix* out);

typedef struct kpconv_layer_output {
  const char* name;
  kpconv_matrix features;  ///< `[M, channels]`
  kpconv_matrix points;    ///< `[M, 3]`: those of the layer's level. Empty after a global average.
  kpconv_int64s lengths;   ///< The rows of each cloud.
} kpconv_layer_output;

typedef struct kpconv_layer_outputs {
  const kpconv_layer_output* items;
  int64_t count;
} kpconv_layer_outputs;

/// A pass that gives the named layers. Without names it gives the model's outputs, then its logits.
KPCONV_API kpconv_status kpconv_model_compute(kpconv_context* context, const kpconv_model* model,
                                              const kpconv_matrix* points, const kpconv_matrix* features,
                                              const kpconv_int64s* lengths, const kpconv_strings* names,
                                              const kpconv_layer_outputs** result);

typedef struct kpconv_segment_options {
  size_t size;
  double tile_size;  ///< 0 takes the model's; infinity runs a single pass.
  int32_t votes;     ///< Averages this many passes, each turned about z by another angle. 0 takes 1.
  const kpconv_matrix* probabilities;  ///< `[N, classes]` on the host: gets each point's, or zeros.
  const kpconv_matrix* heights;  ///< `[N, 1]` on the host: gets each point's above the ground, in metres.
  /// For an airborne model: where low and medium vegetation end, in metres. Empty takes 0.5 and 1.5.
  kpconv_doubles vegetation_heights;
  int64_t force;        ///< Lets an airborne model label a cloud that does not look like an airborne survey.
  int64_t relabel_all;  ///< Without it, a point keeps any class above 1 that the model cannot give.
} kpconv_segment_options;

/// Labels a whole raw cloud of any extent. `labels` is `KPCONV_INT32 [N, 1]` on the host, and gets class
/// codes, or -1 where a coordinate is not finite. Gives `KPCONV_MODEL_MISMATCH`, before any work, if the
/// cloud lacks a field that the model reads, or the model is for airborne surveys and the cloud is none.
KPCONV_API kpconv_status kpconv_model_segment(kpconv_context* context, const kpconv_model* model,
                                              const kpconv_cloud* cloud,
                                              const kpconv_segment_options* options,
                                              const kpconv_matrix* labels);

/// The same for bare coordinates in metres, `KPCONV_FLOAT64 [N, 3]` on the host.
KPCONV_API kpconv_status kpconv_model_segment_points(kpconv_context* context, const kpconv_model* model,
                                                     const kpconv_matrix* points,
                                                     const kpconv_segment_options* options,
                                                     const kpconv_matrix* labels);

typedef struct kpconv_named_matrix {
  const char* name;
  kpconv_matrix matrix;
} kpconv_named_matrix;

typedef struct kpconv_named_matrices {
  const kpconv_named_matrix* items;
  int64_t count;
} kpconv_named_matrices;

typedef struct kpconv_gradient_options {
  size_t size;
  kpconv_int64s lengths;
  int64_t running_statistics;  ///< Batch norms use their running moments, and not the batch's own.
} kpconv_gradient_options;

typedef struct kpconv_model_gradients {
  double loss;                    ///< Where labels were given.
  kpconv_matrix features;         ///< `[N, C]`
  kpconv_named_matrices tensors;  ///< For each weight and bias. A tensor's last axis gives the columns.
} kpconv_model_gradients;

/// The gradients of the mean cross-entropy plus the deformable layers' regularisers. `labels` is
/// `KPCONV_INT32`, one column, with the index of each row's right logit, or -1 to leave the row out.
KPCONV_API kpconv_status kpconv_model_loss_gradients(kpconv_context* context, const kpconv_model* model,
                                                     const kpconv_matrix* points,
                                                     const kpconv_matrix* features,
                                                     const kpconv_matrix* labels,
                                                     const kpconv_gradient_options* options,
                                                     const kpconv_model_gradients** result);

/// The gradients of any loss, given its gradient for some layers, in the shapes of `kpconv_model_compute`.
KPCONV_API kpconv_status kpconv_model_layer_gradients(kpconv_context* context, const kpconv_model* model,
                                                      const kpconv_matrix* points,
                                                      const kpconv_matrix* features,
                                                      const kpconv_named_matrices* of_layers,
                                                      const kpconv_gradient_options* options,
                                                      const kpconv_model_gradients** result);

// ---- Scan after scan ----

typedef struct kpconv_scan_options {
  size_t size;
  int64_t max_points;  ///< In one scan. Required.
  /// The names of a row's floats: "x", "y" and "z", and then the fields that the model reads, with "" for one
  /// to pass over. Empty means the coordinates and then the model's fields, in its order.
  kpconv_strings columns;
  /// The most points that each level may have. Empty gives each `max_points`; lower numbers save GPU memory.
  kpconv_int64s level_points;
  /// Without it, the first scan in host memory is refused if a field is on another scale than in training.
  int64_t force;
} kpconv_scan_options;

/// A model that is prepared on one context for scans up to a size.
typedef struct kpconv_scan_labeller kpconv_scan_labeller;

/// Gives `KPCONV_MODEL_MISMATCH` for a model that reads what the columns lack, or that needs
/// `kpconv_model_segment`.
KPCONV_API kpconv_status kpconv_scan_labeller_create(kpconv_context* context, const kpconv_model* model,
                                                     const kpconv_scan_options* options,
                                                     kpconv_scan_labeller** labeller);
/// Releases a scan labeller.
KPCONV_API void kpconv_scan_labeller_destroy(kpconv_scan_labeller* labeller);

/// Gives each row of the raw `scan`, `[N, columns]`, its class's code in `labels`, `[N, 1]` of
/// `KPCONV_INT32`, or -1 if one of its values is not finite. A value in the network that is not finite gives
/// `KPCONV_MODEL_MISMATCH`. A recorded pass with its labels on the device does not wait: after that fault or
/// a crowded level all labels are -1.
KPCONV_API kpconv_status kpconv_scan_labeller_label(kpconv_scan_labeller* labeller, const kpconv_matrix* scan,
                                                    const kpconv_matrix* labels);

/// Waits for the last scan, and fails if it had a fault.
KPCONV_API kpconv_status kpconv_scan_labeller_check(kpconv_scan_labeller* labeller);

/// Whether a pass is a fixed list of launches, which runs as one CUDA graph or inside the caller's capture.
KPCONV_API kpconv_status kpconv_scan_labeller_is_recorded(const kpconv_scan_labeller* labeller,
                                                          int32_t* recorded);

// ---- Graphs ----
//
// Each call adds a layer that reads earlier ones, by name; the first is "input". The new layer is called
// `name`, or if that is null gets a name that `kpconv_graph_last` gives. Tensors are on the host and are
// copied. A failed call adds nothing. Widths and levels are checked by `kpconv_graph_model`.

typedef struct kpconv_graph_options {
  size_t size;
  kpconv_task task;
  kpconv_doubles cells;           ///< Each level's cell size, increasing.
  kpconv_int32s neighbor_limits;  ///< One for each level, or none to have them estimated.
  kpconv_features features;       ///< Empty takes the constant "1".
  kpconv_classes classes;         ///< One for each channel of the last layer. A backbone has none.
  double input_radius;            ///< Of the spheres that it is trained on. A backbone may leave it 0.
} kpconv_graph_options;

typedef struct kpconv_graph kpconv_graph;

/// A graph with the layer "input" alone.
KPCONV_API kpconv_status kpconv_graph_create(const kpconv_graph_options* options, kpconv_graph** graph);
/// Releases a graph. Its models stay valid.
KPCONV_API void kpconv_graph_destroy(kpconv_graph* graph);

/// The name of the layer added last, valid while the graph lives. Null for a null graph.
KPCONV_API const char* kpconv_graph_last(const kpconv_graph* graph);

typedef struct kpconv_graph_convolution {
  size_t size;
  double radius;  ///< Of the neighbourhood. Infinity takes the nearest at any distance, and needs limits.
  double extent;
  kpconv_influence influence;
  kpconv_aggregation aggregation;
  int32_t strided;               ///< The result is one level coarser.
  int32_t count_normalized;      ///< Rigid only.
  const double* repulse_extent;  ///< Deformable only: of the regulariser, in extents. Null takes 1.2.
  const double* fitting_power;   ///< Deformable only: the regulariser's weight. Null takes 1.
} kpconv_graph_convolution;

/// Rigid KPConv. `weights` is `[K * Cin, Cout]`.
KPCONV_API kpconv_status kpconv_graph_convolve(kpconv_graph* graph, const char* x,
                                               const kpconv_matrix* kernel_points,
                                               const kpconv_matrix* weights,
                                               const kpconv_graph_convolution* options, const char* name);

/// Deformable KPConv. The layer `offsets` has 3K or 4K channels.
KPCONV_API kpconv_status kpconv_graph_convolve_deformable(
    kpconv_graph* graph, const char* x, const char* offsets, const kpconv_matrix* kernel_points,
    const kpconv_matrix* weights, const kpconv_graph_convolution* options, const char* name);

/// KPConvX. `weights` is `[K, C]`. The layer `attention` has K * P channels, or is null for KPConvD.
KPCONV_API kpconv_status kpconv_graph_convolve_depthwise(
    kpconv_graph* graph, const char* x, const char* attention, const kpconv_matrix* kernel_points,
    const kpconv_matrix* weights, const kpconv_graph_convolution* options, const char* name);

/// `x * weights`, with `weights [Cin, Cout]`.
KPCONV_API kpconv_status kpconv_graph_linear(kpconv_graph* graph, const char* x, const kpconv_matrix* weights,
                                             const char* name);

/// Adds C values, one to each channel.
KPCONV_API kpconv_status kpconv_graph_bias(kpconv_graph* graph, const char* x, const kpconv_matrix* values,
                                           const char* name);
/// A batch norm. The running moments are C values each, and the options must hold weights and a bias.
KPCONV_API kpconv_status kpconv_graph_batch_norm(kpconv_graph* graph, const char* x,
                                                 const kpconv_matrix* running_mean,
                                                 const kpconv_matrix* running_variance, double momentum,
                                                 const kpconv_norm_options* options, const char* name);
/// A group norm over all the rows of the batch. The options must hold weights and a bias.
KPCONV_API kpconv_status kpconv_graph_group_norm(kpconv_graph* graph, const char* x, int32_t groups,
                                                 const kpconv_norm_options* options, const char* name);

/// `max(x, negative_slope * x)`, with a slope from 0 to 1.
KPCONV_API kpconv_status kpconv_graph_leaky_relu(kpconv_graph* graph, const char* x, double negative_slope,
                                                 const char* name);

/// The sum of two layers of one level and width.
KPCONV_API kpconv_status kpconv_graph_add(kpconv_graph* graph, const char* a, const char* b,
                                          const char* name);
/// Two layers of one level, side by side.
KPCONV_API kpconv_status kpconv_graph_concat(kpconv_graph* graph, const char* a, const char* b,
                                             const char* name);

/// One level coarser: the maximum within a radius, which may be infinite.
KPCONV_API kpconv_status kpconv_graph_max_pool(kpconv_graph* graph, const char* x, double radius,
                                               kpconv_padding padding, const char* name);
/// One level coarser: the maximum over the members of each cell.
KPCONV_API kpconv_status kpconv_graph_cell_pool(kpconv_graph* graph, const char* x, const char* name);

/// One level finer: a copy from the nearest coarse point.
KPCONV_API kpconv_status kpconv_graph_nearest_upsample(kpconv_graph* graph, const char* x, const char* name);
/// One level finer: a copy from each point's own cell.
KPCONV_API kpconv_status kpconv_graph_cell_upsample(kpconv_graph* graph, const char* x, const char* name);

/// The mean of each cloud.
KPCONV_API kpconv_status kpconv_graph_global_average(kpconv_graph* graph, const char* x, const char* name);

/// A model of the layers so far, which offers `outputs`. The last layer gives the logits.
KPCONV_API kpconv_status kpconv_graph_model(const kpconv_graph* graph, const kpconv_strings* outputs,
                                            kpconv_model** model);

// ---- Scores ----

/// The codes that count as one class. The first stands for it.
typedef struct kpconv_class_group {
  kpconv_int32s codes;
  const char* name;  ///< May be empty, and as input null.
} kpconv_class_group;

typedef struct kpconv_class_groups {
  const kpconv_class_group* items;
  int64_t count;
} kpconv_class_groups;

/// The points of each pair of a true and a predicted code. Adding several clouds pools them.
typedef struct kpconv_label_counts kpconv_label_counts;

/// Starts with no points.
KPCONV_API kpconv_status kpconv_label_counts_create(kpconv_label_counts** counts);
/// Releases the counts.
KPCONV_API void kpconv_label_counts_destroy(kpconv_label_counts* counts);

/// Counts each point's pair of codes. The lists must be equally long.
KPCONV_API kpconv_status kpconv_label_counts_add(kpconv_label_counts* counts, const kpconv_int32s* truth,
                                                 const kpconv_int32s* predicted);

typedef struct kpconv_class_score {
  kpconv_class_group group;
  int64_t truth;
  int64_t predicted;
  int64_t correct;
  kpconv_int64s predicted_as;  ///< This class's points by predicted class, and last those of no class.
  // From 0 to 1, or NaN where there is nothing to divide by.
  double iou;
  double precision;
  double recall;
} kpconv_class_score;

typedef struct kpconv_class_scores {
  const kpconv_class_score* items;
  int64_t count;
} kpconv_class_scores;

typedef struct kpconv_scores {
  kpconv_class_scores classes;
  int64_t scored_points;
  double mean_iou;  ///< Over the classes that have an IoU; NaN if none has.
} kpconv_scores;

/// Scores the counts. Points whose true code is in no class are left out. No code may be in two classes.
KPCONV_API kpconv_status kpconv_score(const kpconv_label_counts* counts, const kpconv_class_groups* classes,
                                      const kpconv_scores** result);

// ---- Surveys ----

typedef struct kpconv_survey_file {
  const char* input;
  const char* output;
} kpconv_survey_file;

typedef struct kpconv_survey_files {
  const kpconv_survey_file* items;
  int64_t count;
} kpconv_survey_files;

typedef struct kpconv_survey {
  kpconv_survey_files files;
  const char* records;      ///< The folder where a job notes what it has finished. Empty for none.
  kpconv_strings left_out;  ///< The texts in the input folders that hold no points.
} kpconv_survey;

/// Finds the clouds in `inputs`, which are files, folders and "@LIST"s, names their outputs, and writes
/// nothing. `output` is a folder, or a file for a single input. `extension`, such as "laz", may be null.
/// Gives `KPCONV_IO` for a folder or list with no cloud.
KPCONV_API kpconv_status kpconv_plan_survey(const kpconv_strings* inputs, const char* output,
                                            const char* extension, const kpconv_survey** result);

/// Which files are labelled as one cloud.
typedef int32_t kpconv_joining;
enum {
  KPCONV_JOIN_ADJACENT = 0,  ///< All, except KITTI scans and files that lie on top of each other.
  KPCONV_JOIN_ALL = 1,
  KPCONV_JOIN_NONE = 2
};

typedef struct kpconv_file_report {
  kpconv_survey_file file;
  kpconv_status status;
  int32_t up_to_date;  ///< An earlier job wrote the output, and counted its points.
  const char* error;   ///< Why it failed, or empty.
  int64_t points;
  kpconv_int32s codes;     ///< The model gave these codes, after recoding...
  kpconv_int64s labelled;  ///< ...to this many points each.
  int64_t kept;            ///< The points that kept their class.
  int64_t unlabelled;      ///< The others: they had none to keep, or are not finite.
} kpconv_file_report;

typedef struct kpconv_file_reports {
  const kpconv_file_report* items;
  int64_t count;
} kpconv_file_reports;

/// Classes in these options are those that the points have already.
typedef struct kpconv_survey_options {
  size_t size;
  const kpconv_segment_options* segment;
  const kpconv_read_options* reading;
  /// These points keep their class, and the network does not see them. Null means noise: 7 and 18.
  const kpconv_int32s* skip;
  kpconv_int32s keep;         ///< These keep their class, and the network sees them.
  kpconv_int32s only;         ///< If there are any, so do all others.
  kpconv_int32s recode_from;  ///< These of the model's codes are written...
  kpconv_int32s recode_to;    ///< ...as these. With a negative one, the point keeps its class.
  kpconv_joining joining;
  int32_t label_withheld;  ///< Without it, withheld points are skipped too.
  int32_t confidence;      ///< Adds the field "class_confidence".
  int32_t probabilities;   ///< Adds a field "probability_CODE" for each of the model's classes.
  int32_t restart;         ///< Labels the files that are up to date too.
  /// Labels only one of `parts` groups of the files, counted from 0, with the labels of the whole job. Parts
  /// may run at the same time, on any machines. 0 parts are taken for 1.
  int32_t part;
  int32_t parts;
  /// Gets the context's `user`, as each file ends. The report is valid until it returns.
  void (*on_file)(void* user, const kpconv_file_report* report);
  int64_t height;     ///< Adds the field "HeightAboveGround", in the unit of the file's heights.
  int64_t overwrite;  ///< Also replaces outputs that no earlier job wrote, or that have changed since.
} kpconv_survey_options;

/// Labels each input in bounded memory, with margins from its neighbours, and writes its output whole or not
/// at all. With `records`, which may be null, a job that was stopped resumes.
///
/// A file that cannot be read, labelled or written fails alone: the call gives `KPCONV_OK`, so check each
/// report's `status`. The call gives `KPCONV_IO` if it cannot make the output folder or the disk is full, and
/// `KPCONV_MODEL_MISMATCH` for a model that labels no points.
KPCONV_API kpconv_status kpconv_segment_files(kpconv_context* context, const kpconv_model* model,
                                              const kpconv_survey_files* files, const char* records,
                                              const kpconv_survey_options* options,
                                              const kpconv_file_reports** result);

/// Draws labelled clouds from above, as a PNG with a ".pgw" and an ".aux.xml" file that place it in a GIS.
/// Replaces only a picture that it drew. May fail as reading and writing files do.
KPCONV_API kpconv_status kpconv_write_preview(kpconv_context* context, const kpconv_strings* clouds,
                                              const char* picture, const kpconv_read_options* reading);

typedef struct kpconv_preview_options {
  size_t size;
  const kpconv_read_options* reading;
  kpconv_classes classes;  ///< Names for the legend, in place of those of LAS.
  int64_t overwrite;       ///< Also replaces files that it did not draw, or that have changed since.
} kpconv_preview_options;

/// The same with more options.
KPCONV_API kpconv_status kpconv_write_preview_with(kpconv_context* context, const kpconv_strings* clouds,
                                                   const char* picture,
                                                   const kpconv_preview_options* options);

// ---- Training ----

/// A round cell that keeps at most half of the distinct `points`, `KPCONV_FLOAT64 [N, 3]` on the host.
KPCONV_API kpconv_status kpconv_suggest_cell(kpconv_context* context, const kpconv_matrix* points,
                                             double* cell);

/// A cloud whose "classification" field holds the truth.
typedef struct kpconv_labelled_file {
  const char* path;
  kpconv_int32s recode_from;           ///< These codes are first replaced...
  kpconv_int32s recode_to;             ///< ...by these. A negative one is ignored.
  const kpconv_read_options* reading;  ///< May be null.
} kpconv_labelled_file;

typedef struct kpconv_labelled_files {
  const kpconv_labelled_file* items;
  int64_t count;
} kpconv_labelled_files;

/// Says of the points with one code, before recoding, only that each belongs to one of several classes.
typedef struct kpconv_label_set {
  int32_t file;  ///< An index into the training files, followed by the validation files.
  int32_t code;
  kpconv_int32s one_of;
} kpconv_label_set;

typedef struct kpconv_label_sets {
  const kpconv_label_set* items;
  int64_t count;
} kpconv_label_sets;

typedef int32_t kpconv_architecture;
enum {
  KPCONV_ARCHITECTURE_RIGID = 0,
  KPCONV_ARCHITECTURE_DEFORMABLE = 1,
  KPCONV_ARCHITECTURE_KPCONVD = 2,
  KPCONV_ARCHITECTURE_KPCONVX = 3,
  KPCONV_ARCHITECTURE_TERRAIN = 4,
  KPCONV_ARCHITECTURE_AIRBORNE = 5
};

/// What was chosen, once the files are read.
typedef struct kpconv_training_plan {
  const kpconv_model_info* model;
  kpconv_class_groups classes;
  kpconv_int64s class_points;  ///< In the training files.
  int64_t ignored_points;
  double held_out;  ///< The share of the labelled points that is kept for validation.
  int64_t samples_per_step;
  int64_t first_step;  ///< Above 0 where a checkpoint is resumed.
} kpconv_training_plan;

typedef struct kpconv_training_progress {
  int64_t step;
  double done;  ///< From 0 to 1.
  double loss;
  double points_per_second;
  double seconds_left;
  const kpconv_scores* validation;  ///< After each tenth of the run, and otherwise null.
  int64_t best;                     ///< Whether this step's model was written.
} kpconv_training_progress;

/// The members are those of `kpconv::TrainingOptions` and its `Augmentation`. Many defaults are not zero, so
/// start from `kpconv_training_options_init`.
typedef struct kpconv_training_options {
  size_t size;
  kpconv_class_groups classes;
  kpconv_int32s ignored_codes;
  kpconv_features features;
  double cell;
  double input_radius;
  kpconv_int32s neighbor_limits;

  kpconv_architecture architecture;
  int32_t width;
  int32_t depth;
  int32_t levels;
  int32_t most_channels;
  int32_t restart;                 ///< Replaces a checkpoint that is there, instead of resuming it.
  const kpconv_model* from_model;  ///< Continues from this model.

  kpconv_labelled_files validation;
  double hold_out;

  double minutes;
  int64_t steps;  ///< Replaces `minutes`, and makes the result repeat to the bit on one device.
  int64_t points_per_step;
  double learning_rate;
  double weight_decay;
  double balance;
  kpconv_int32s weighted_codes;  ///< The loss of the points with these codes...
  kpconv_doubles code_weights;   ///< ...is multiplied by these.
  uint64_t seed;
  double checkpoint_seconds;

  double scale;
  double stretch;
  double noise;
  double thinning;
  double tilt;
  double warp;
  double halls;
  double houses;

  /// These get the context's `user`. What they are shown is valid until they return.
  void (*on_start)(void* user, const kpconv_training_plan* plan);
  void (*on_step)(void* user, const kpconv_training_progress* progress);

  double outliers;
  double scenes;
  kpconv_label_sets label_sets;
  int64_t overwrite;  ///< Also replaces files that no training wrote, or that have changed since.
} kpconv_training_options;

/// Fills in `size`, which is `sizeof *options`, and the defaults.
KPCONV_API kpconv_status kpconv_training_options_init(kpconv_training_options* options, size_t size);

typedef struct kpconv_training_result {
  int64_t best_step;
  int64_t steps;
  const kpconv_scores* validation;  ///< Null if nothing was held out.
  const char* log;                  ///< The path of a CSV file beside the model.
  const char* curves;               ///< The path of an SVG file.
  const kpconv_scores* before;      ///< Those of `from_model` on the same points, or null.
} kpconv_training_result;

/// Trains a segmentation network, and keeps the best so far in the file `model_path`, for
/// `kpconv_model_load`. Stopped by `should_stop`, it saves a checkpoint, which the same call resumes. May
/// fail as reading and writing files do, and gives `KPCONV_MODEL_MISMATCH` for a missing field or a loss that
/// is not finite.
KPCONV_API kpconv_status kpconv_train(kpconv_context* context, const kpconv_labelled_files* files,
                                      const char* model_path, const kpconv_training_options* options,
                                      const kpconv_training_result** result);

#ifdef __cplusplus
}
#endif

#endif
