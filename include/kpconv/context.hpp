#pragma once

/// Devices, and the context that every computation runs in. The rules of <kpconv/kpconv.hpp> hold.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <kpconv/array.hpp>
#include <kpconv/export.hpp>

namespace kpconv {

/// The library's version, as "major.minor.patch".
KPCONV_API const char* version();

/// A device that was found, or a back end that found none.
struct DeviceInfo {
  std::string id;    ///< "cpu", "cuda:0", "opencl:1"; plain "cuda" or "opencl" for a back end with no device.
  std::string name;  ///< The hardware, for people.
  bool gpu = false;
  bool usable = false;
  std::string problem;  ///< Why it is not usable.
  std::string advice;   ///< What would make it usable.
};

/// Every device of every back end, and an unusable entry for each back end that has none. Thread-safe.
KPCONV_API std::vector<DeviceInfo> devices();

/// How exactly products are computed. Geometry is always exact.
enum class Precision {
  standard,  ///< Factors keep 16 significant bits or more, and a network is within 1e-4 of the exact result.
  fast,      ///< Tensor cores, and a model's wider layers on an x86 CPU, may round their factors to about 11
             ///< bits.
  /// A model keeps its features and weights in float16, and sums in float32. A pass that overflows runs again
  /// in float32, with a warning. A device without it runs `fast`, with a warning.
  half,
};

/// The caller's source of CUDA device memory. A block is used only on the context's stream, and may be
/// released while work on it is still queued there, as with `cudaFreeAsync`.
struct CudaAllocator {
  /// Returns an address that is a multiple of 16, or null if there is no room.
  std::function<void*(std::size_t bytes)> allocate;
  /// Called on any thread, and also after the context is gone for an `Array` that outlives it. It must not
  /// throw.
  std::function<void(void* block)> release;
};

/// Which device a context opens, and how it reports.
struct ContextOptions {
  /// "auto", "cpu", "cuda[:N]" or "opencl[:N]". "auto" takes CUDA, then an OpenCL GPU, then the CPU, and
  /// passes over a GPU that fails the forward checks of `selftest`. A device named here is used, or the
  /// constructor throws.
  ///
  /// A list such as "cuda:0,cuda:1", or "all", shares the tiles of `Model::segment` among several devices;
  /// all other calls run on the first. If a GPU that "auto" chose fails in `Model::segment`, the next choice
  /// takes over.
  std::string device = "auto";

  /// The most CPU threads to use; 0 is one for each core. Results do not depend on it.
  int threads = 0;

  Precision precision = Precision::standard;

  /// A `cudaStream_t` of the chosen CUDA device to queue all work on; null is CUDA's default stream. It must
  /// outlive the context. Without it the context makes its own. With it, "auto" means "cuda".
  std::optional<void*> cuda_stream;

  /// Receives what the user should know but is no error. Called on the calling thread.
  std::function<void(const std::string& message)> on_warning;

  /// Receives the progress of `Model::segment`, `segment_files` and the reading in `train`, on the calling
  /// thread. Return false to make the call throw `cancelled`.
  std::function<bool(std::int64_t done, std::int64_t total)> on_progress;

  /// Needs `cuda_stream`. Without it the context makes a stream-ordered pool of its own.
  CudaAllocator cuda_allocator;

  /// On CUDA, a call does not wait for the check of a table in device memory. An index that is out of range
  /// counts as padding, and `invalid_argument` comes from a later call with a table, or from `synchronize`.
  bool defer_table_checks = false;
};

namespace detail {
struct ContextState;
}

/// A device, its stream or threads, and scratch memory that calls reuse. One thread may use a context at a
/// time; give each thread its own.
///
/// Results in host memory are complete when a call returns. Results in device memory are complete in the
/// stream's order, or after `synchronize`.
class KPCONV_API Context {
 public:
  /// Throws `invalid_argument` for a malformed device name and `device_unavailable` for an absent device.
  explicit Context(const ContextOptions& options = {});
  /// The same with `ContextOptions::device` alone.
  explicit Context(const std::string& device);
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  ~Context();

  /// The device that calls run on. Valid while the context lives.
  const DeviceInfo& device() const;
  /// The devices that `Model::segment` runs on: all that were named, or the one that took over from a failed
  /// one.
  std::vector<DeviceInfo> labelling_devices() const;
  /// Why this device was chosen, as a phrase for people.
  const std::string& device_reason() const;
  /// The most CPU threads that a call uses.
  int threads() const;

  /// Waits for all queued work, and throws `device_failure` if any of it failed.
  void synchronize();

  /// Uninitialised `[rows, cols]` on this context's device. The CPU's device memory is host memory.
  template <class T>
  Array<T> allocate(std::int64_t rows, std::int64_t cols) {
    return Array<T>(device_allocator(), rows, cols);
  }

  /// Copies between matrices of one shape, wherever each lives. They must not overlap.
  template <class From, class T>
  void copy(View<From> from, View<T> to) {
    copy_bytes(detail::bytes_of(View<const T>(from)), detail::bytes_of(to));
  }

  /// A dense copy on this context's device.
  template <class T>
  Array<std::remove_const_t<T>> to_device(View<T> from) {
    auto to = allocate<std::remove_const_t<T>>(from.rows, from.cols);
    copy(from, to.view());
    return to;
  }

  /// A dense copy in host memory.
  template <class T>
  Array<std::remove_const_t<T>> to_host(View<T> from) {
    Array<std::remove_const_t<T>> to(from.rows, from.cols);
    copy(from, to.view());
    return to;
  }

 private:
  friend struct detail::Access;
  explicit Context(std::unique_ptr<detail::ContextState> state);
  detail::ContextState& state() const;
  std::shared_ptr<detail::Allocator> device_allocator();
  void copy_bytes(View<const std::byte> from, View<std::byte> to);

  std::unique_ptr<detail::ContextState> state_;
};

/// One check of `selftest`.
struct SelfTestResult {
  std::string name;
  bool passed = false;
  std::string detail;  ///< What it was compared with, or what went wrong.
};

/// Runs every operator on the context's device, against known values and against the CPU. A check that fails
/// or throws is reported in its result.
KPCONV_API std::vector<SelfTestResult> selftest(Context& context);

}  // namespace kpconv
