#pragma once

/// The kernels of gpu/kernels, by name. nvcc reads this header, so it is C++17.

#include <cstdint>

// clang-format off
#define KPCONV_GPU_KERNELS(X) \
  X(copy_rows) \
  X(find_bad_row) \
  X(gather_rows) \
  X(max_pool) \
  X(global_average) \
  X(argmax) \
  X(cell_bounds) \
  X(cell_keys) \
  X(cell_borders) \
  X(cell_means) \
  X(cell_of_points) \
  X(label_keys) \
  X(owner_keys) \
  X(cell_modes) \
  X(grid_keys) \
  X(grid_keep) \
  X(grid_fill) \
  X(find_neighbors) \
  X(count_neighbors) \
  X(curve_keys) \
  X(tree_entries) \
  X(tree_boxes) \
  X(select_in_tree) \
  X(list_in_tree) \
  X(take_farthest) \
  X(pack_weights) \
  X(flag_positive_rows) \
  X(count_flagged_neighbors) \
  X(reduce_split_k) \
  KPCONV_LAYER_KERNELS(X, )

#define KPCONV_LAYER_KERNELS(X, gemm) \
  X(gemm##linear_16) X(gemm##convolve_16) \
  X(gemm##linear_32) X(gemm##convolve_32) \
  X(gemm##linear_64) X(gemm##convolve_64) \
  X(gemm##linear_128) X(gemm##convolve_128) \
  X(gemm##linear_256) X(gemm##convolve_256)

// What only the variants of the rigid network need.
#define KPCONV_VARIANT_KERNELS(X) \
  X(entry_keys) \
  X(find_key_starts) \
  X(pool_cells) \
  X(copy_columns) \
  X(widen_rows) \
  X(narrow_rows) \
  X(link_closest) \
  X(convolve_depthwise) \
  X(sum_deviations) \
  X(finish_moments) \
  X(normalize_rows) \
  KPCONV_GENERAL_KERNELS(X, )

#define KPCONV_GENERAL_KERNELS(X, gemm) \
  X(gemm##general_convolve_16) X(gemm##general_convolve_32) X(gemm##general_convolve_64) \
  X(gemm##general_convolve_128) X(gemm##general_convolve_256)

// What only training needs.
#define KPCONV_TRAINING_KERNELS(X) \
  X(reduce_weight_split_k) \
  X(divide_rows) \
  X(transpose_matrices) \
  X(reverse_links) \
  X(sum_depthwise_weights) \
  X(attention_gradient) \
  X(track_moments) \
  X(sum_norm_gradients) \
  X(finish_norm_gradients) \
  X(normalize_backward) \
  X(find_winners) \
  X(max_pool_backward) \
  X(pool_cells_backward) \
  X(global_average_backward) \
  X(add_partials) \
  X(cross_entropy) \
  X(set_cross_entropy) \
  X(sum_deformation) \
  X(finish_deformation) \
  X(adam_step) \
  KPCONV_GRADIENT_KERNELS(X, )

#define KPCONV_GRADIENT_KERNELS(X, gemm) \
  X(gemm##weight_gradient_32) X(gemm##weight_gradient_64) X(gemm##weight_gradient_128) \
  X(gemm##offset_gradient_64)

// With those of cuda/tensor_gemm.cuh, which come last.
#define KPCONV_ALL_KERNELS(X) \
  KPCONV_GPU_KERNELS(X) \
  KPCONV_VARIANT_KERNELS(X) \
  KPCONV_TRAINING_KERNELS(X) \
  X(pack_fragments) \
  KPCONV_LAYER_KERNELS(X, tf32x3_) \
  KPCONV_GENERAL_KERNELS(X, tf32x3_) \
  KPCONV_GRADIENT_KERNELS(X, tf32x3_) \
  KPCONV_LAYER_KERNELS(X, tf32_)
// clang-format on

namespace kpconv::gpu {

enum class Kernel : std::uint8_t {
#define KPCONV_ENUMERATE(name) name,
  KPCONV_ALL_KERNELS(KPCONV_ENUMERATE)
#undef KPCONV_ENUMERATE
};

inline constexpr const char* kernel_names[] = {
#define KPCONV_QUOTE(name) #name,
    KPCONV_ALL_KERNELS(KPCONV_QUOTE)};

/// Those that OpenCL has too, in the order of `Kernel`. It builds each list as a program, on first use.
inline constexpr const char* base_kernel_names[] = {KPCONV_GPU_KERNELS(KPCONV_QUOTE)};
inline constexpr const char* variant_kernel_names[] = {KPCONV_VARIANT_KERNELS(KPCONV_QUOTE)};
inline constexpr const char* training_kernel_names[] = {KPCONV_TRAINING_KERNELS(KPCONV_QUOTE)};
#undef KPCONV_QUOTE

}  // namespace kpconv::gpu
