#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <kpconv/array.hpp>
#include <kpconv/context.hpp>
#include <kpconv/export.hpp>

namespace kpconv {

class Cloud;

/// One column of a network's input: `field * scale + offset`.
struct InputFeature {
  /// "1" for the constant; "x", "y" or "z" for a coordinate as the file has it, in metres; "red", "green" or
  /// "blue" for a colour in 0..1; else the name of a field of the cloud, as stored.
  std::string name;
  double scale = 1;
  double offset = 0;
};

/// What one logit stands for.
struct ClassInfo {
  std::int32_t code = 0;
  std::string name;  ///< May be empty.
};

enum class Task {
  segmentation,    ///< Logits for each point.
  classification,  ///< Logits for each cloud.
};

struct ModelInfo {
  Task task = Task::segmentation;
  double cell = 0;          ///< The input is subsampled at this size.
  double input_radius = 0;  ///< The radius of the spheres that it was trained on.
  int levels = 0;
  std::vector<int> neighbor_limits;  ///< One for each level, or none if they are not known.
  std::vector<InputFeature> features;
  std::vector<ClassInfo> classes;
  std::int64_t weight_count = 0;
};

/// Settings that a training folder does not record. Given for a model file, they replace its own.
struct ModelOptions {
  std::vector<int> neighbor_limits;
  std::vector<ClassInfo> classes;
  std::vector<InputFeature> features;
};

struct SegmentOptions {
  /// The side of a tile, rounded up to whole coarsest cells. 0 takes the model's; infinity runs a single
  /// pass.
  double tile_size = 0;
};

namespace detail {
struct Network;
}

/// A trained network. It is immutable: copies are cheap, and threads may share one, each with its own
/// context.
class KPCONV_API Model {
 public:
  /// The bundled model for airborne lidar.
  static Model load();

  /// Reads a model file, a KPConv-PyTorch training folder, or one checkpoint of such a folder. Reading a
  /// checkpoint runs none of its code.
  static Model load(const std::filesystem::path& path, const ModelOptions& options = {});

  /// Writes a model file, whole or not at all.
  void save(const std::filesystem::path& path) const;

  const ModelInfo& info() const;

  /// A copy whose neighbour limits hold 90% of the rows that this raw cloud gives.
  Model calibrate(Context& context, const Cloud& cloud) const;

  /// One pass over a batch of clouds that are already subsampled at `info().cell`. `features` is
  /// `[N, info().features.size()]`. Returns logits `[N, classes]` in the order given, or `[B, classes]` from
  /// a classifier, where `points` lives. Unknown neighbour limits are estimated from the batch, with a
  /// warning.
  Array<float> forward(Context& context, View<const float> points, View<const float> features,
                       const Lengths& lengths = {}) const;

  /// The same, into the caller's buffer. Once warm, this allocates nothing.
  void forward(Context& context, View<const float> points, View<const float> features, const Lengths& lengths,
               View<float> out) const;

  /// Labels a whole raw cloud of any extent, in tiles. Returns a class code for each point, or -1 where a
  /// coordinate is not finite. Throws `model_mismatch` before any work if the cloud lacks a field that the
  /// model reads. Unknown neighbour limits are estimated once from the whole cloud, with a warning.
  std::vector<std::int32_t> segment(Context& context, const Cloud& cloud,
                                    const SegmentOptions& options = {}) const;

  /// The same for bare coordinates in metres, `[N, 3]` in host memory.
  std::vector<std::int32_t> segment(Context& context, View<const double> points,
                                    const SegmentOptions& options = {}) const;

 private:
  explicit Model(std::shared_ptr<const detail::Network> network);

  std::shared_ptr<const detail::Network> network_;
};

}  // namespace kpconv
