#pragma once

#include <bit>
#include <tuple>
#include <vector>

#include "core/backend/backend.hpp"
#include "gpu/runtime.hpp"

namespace kpconv::gpu {

inline int bits_for(int64_t largest) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(largest)));
}

struct DeviceBatch {
  View<const float> points;
  Array<int32_t> starts;  ///< Empty for a single cloud, which so costs no upload.
  int clouds = 0;

  /// The kernels' BATCH_PARAMETERS.
  auto arguments() const { return std::tuple(points, row_count(points), starts.data(), clouds); }
};

/// What every family of operators launches its kernels with.
class Launcher {
 public:
  Launcher(Backend& backend, Runtime& runtime) : backend_(backend), runtime_(runtime) {}

  Backend& backend() const { return backend_; }
  Runtime& runtime() const { return runtime_; }

  template <class T>
  Array<T> allocate(int64_t rows, int64_t cols = 1) {
    return backend_.allocate<T>(rows, cols);
  }

  template <class... Values>
  void launch(Kernel kernel, LaunchConfig config, const Values&... values) {
    if (config.blocks > 0) runtime_.launch(kernel, config, Arguments(values...));
  }

  DeviceBatch upload_starts(const Batch& batch);
  /// Waits for the device. The result lasts until the next transfer of integers.
  std::span<const int32_t> read_back(const Array<int32_t>& values);
  /// `partials` is `parts` stacked matrices of the shape of `out`.
  void add_partials(const Array<float>& partials, int64_t parts, View<float> out);

 private:
  Backend& backend_;
  Runtime& runtime_;
  std::vector<int32_t> staged_integers_;  ///< Kept between calls, so that a warm one allocates nothing.
};

}  // namespace kpconv::gpu
