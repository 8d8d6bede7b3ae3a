#pragma once

/// Running one model on scan after scan. The rules of <kpconv/kpconv.hpp> hold.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <kpconv/model.hpp>

namespace kpconv {

/// What a `ScanLabeller` is prepared for.
struct ScanOptions {
  std::int64_t max_points = 0;  ///< In one scan.
  /// The names of a row's floats: "x", "y" and "z" in metres, and then the fields that the model reads, with
  /// "" for one to pass over. A `pcl::PointXYZI` is `{"x", "y", "z", "", "intensity"}`. Empty means the
  /// coordinates and then the model's fields, in its order. Colours lie in 0..1.
  std::vector<std::string> columns{};
  /// The most points that each of the model's levels may have. Empty gives each `max_points`, which no scan
  /// can exceed. Lower numbers save GPU memory.
  std::vector<std::int64_t> level_points{};
  /// Without it, the first scan in host memory is refused if a field is on another scale than in training.
  bool force = false;
};

namespace detail {
struct ScanState;
}

/// A model that is prepared on one context for scans up to a size. It subsamples a raw scan, runs the network
/// once over all of it, and gives each point its cell's label.
class KPCONV_API ScanLabeller {
 public:
  /// Throws `model_mismatch` for a model that labels no points, does not know its neighbour limits, reads
  /// what the columns lack, or needs `Model::segment`: an airborne one, or one that runs on spheres.
  ScanLabeller(Context& context, const Model& model, const ScanOptions& options);
  ScanLabeller(ScanLabeller&& other) noexcept;
  ScanLabeller& operator=(ScanLabeller&& other) noexcept;
  ~ScanLabeller();

  /// `scan` is `[N, columns]` and `labels` is `[N, 1]`, each with any stride, on the host or the device. A
  /// point gets its class's code, or -1 if one of its values is not finite.
  ///
  /// Throws `invalid_argument` for more points than the scan or a level may have, and `model_mismatch` if a
  /// value in the network is not finite or overflows float16. If the pass `is_recorded` and the labels are on
  /// the device, only too long a scan throws here. After the other faults every label is -1, and `check`
  /// throws.
  void label(Context& context, View<const float> scan, View<std::int32_t> labels);

  /// Waits for the last scan, and throws if it had a fault.
  void check(Context& context);

  /// Whether a pass is a fixed list of launches, as it is for a rigid network on CUDA from compute
  /// capability 8.0. With both arrays on the device, `label` then neither allocates nor waits, and runs as
  /// one CUDA graph or inside the caller's capture.
  bool is_recorded() const;

 private:
  std::unique_ptr<detail::ScanState> state_;
};

}  // namespace kpconv
