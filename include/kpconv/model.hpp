#pragma once

/// Trained networks. The rules of <kpconv/kpconv.hpp> hold.

#include <array>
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
  /// "1" for the constant; "x", "y" or "z" for a coordinate as the file has it, in metres; "sphere_x",
  /// "sphere_y" or "sphere_z" for one from the centre of the input sphere; "centered_x", "centered_y" or
  /// "centered_z" for one from the mean of its points; "red", "green" or "blue" for a colour in 0..1;
  /// "local_height" for the height above the lowest point nearby; else the name of a field of the cloud, as
  /// stored. An airborne model, such as the bundled one, has a fixed list of its own, which `Model::segment`
  /// computes.
  std::string name;
  double scale = 1;
  double offset = 0;
  /// The lowest and highest usual value of the field in training, before the scale. Empty if unknown.
  std::vector<double> range{};
};

/// What one logit stands for.
struct ClassInfo {
  std::int32_t code = 0;
  std::string name;  ///< May be empty.
};

/// What a network's last layer gives.
enum class Task {
  segmentation,    ///< Logits for each point.
  classification,  ///< Logits for each cloud.
  features,        ///< No logits: a backbone, whose layers `Model::compute` reads.
};

/// What a model reads and gives. Lengths are in metres.
struct ModelInfo {
  Task task = Task::segmentation;
  double cell = 0;          ///< The input is subsampled at this size.
  double input_radius = 0;  ///< The radius of the spheres that it was trained on. A backbone may have 0.
  int levels = 0;
  std::vector<int> neighbor_limits;    ///< One for each level, or none if they are not known.
  std::vector<InputFeature> features;  ///< One for each column of the input.
  std::vector<ClassInfo> classes;      ///< One for each logit.
  std::int64_t weight_count = 0;
  std::vector<std::string> outputs;  ///< The layers that it offers, apart from its logits.
  /// If it runs on spheres, a cloud within this radius takes one pass instead, as KPConvX's rooms do. Or 0.
  double test_radius = 0;
};

/// Settings that a training folder does not record. Given for a model file, they replace its own.
struct ModelOptions {
  std::vector<int> neighbor_limits;
  std::vector<ClassInfo> classes;
  std::vector<InputFeature> features;

  // Only for a checkpoint of GeoTransformer, which needs the first two, or of Predator.
  double cell = 0;
  int groups = 0;          ///< Of its group norms.
  double conv_radius = 0;  ///< In cells. 0 takes 2.5.

  /// A checkpoint's settings, if they are not beside it: the YAML file of Open3D-ML or Predator, Pointcept's
  /// `config.py`, or a `parameters.txt` or `parameters.json`.
  std::filesystem::path config;
};

/// The level of a layer that has a row for each cloud.
inline constexpr int per_cloud = -1;

/// A layer's name and the shape of its result.
struct LayerInfo {
  std::string name;
  int level = 0;  ///< It has a row for each point of this level, or `per_cloud`. Level 0 is the input.
  std::int64_t channels = 0;
};

/// What one layer gave for a batch.
struct LayerOutput {
  std::string name;
  Array<float> features;  ///< `[M, channels]`
  Array<float> points;    ///< `[M, 3]`: those of the layer's level. Empty after a global average.
  Lengths lengths;        ///< The rows of each cloud.
};

/// How `Model::segment` covers a cloud.
struct SegmentOptions {
  /// The side of a tile, rounded up to whole coarsest cells. 0 takes the model's; infinity runs a single
  /// pass. A model that runs on spheres ignores it, and an airborne one takes at most its own.
  double tile_size = 0;
  /// Averages the probabilities of this many passes, each turned about z by another angle. At most 1,000.
  int votes = 1;
  /// If present, `[N, classes]` in host memory. It receives each point's probabilities, or zeros.
  View<float> probabilities{};
  /// If present, `[N, 1]` in host memory. It receives each point's height above the points that are labelled
  /// ground (code 2), in metres, or NaN where a coordinate is not finite.
  View<float> heights{};
  /// For an airborne model: the heights in metres at which low (3) and medium (4) vegetation end.
  std::array<double, 2> vegetation_heights{0.5, 1.5};
  /// Labels a cloud unlike those that the model was trained on: one that is no airborne survey, or whose
  /// fields are on another scale.
  bool force = false;
  /// Without it, a cloud's point keeps any class above 1 that the model cannot give.
  bool relabel_all = false;
};

namespace detail {
struct Network;
}

/// A trained network. It is immutable: copies are cheap, and threads may share one, each with its own
/// context.
class KPCONV_API Model {
 public:
  /// The bundled model for airborne lidar. Throws `io` if its file is not installed.
  static Model load();

  /// Reads a model file; a training folder of KPConv-PyTorch, Open3D-ML, KPConvD or KPConvX (Pointcept's
  /// too), or one of its checkpoints; or the backbone in a checkpoint of GeoTransformer or Predator. Reading
  /// a checkpoint runs none of its code. Throws `io`, `invalid_file`, or `unsupported` for a newer format or
  /// a block that is not known.
  static Model load(const std::filesystem::path& path, const ModelOptions& options = {});

  /// Writes a model file, whole or not at all. Throws `io`.
  void save(const std::filesystem::path& path) const;

  /// Valid while this model or a copy lives.
  const ModelInfo& info() const;

  /// Each level's cell size. Before a pass, move map coordinates near zero by a multiple of the last.
  std::vector<double> cells() const;

  /// Every layer, in the order of the graph.
  std::vector<LayerInfo> layers() const;

  /// A copy whose neighbour limits hold 90% of the rows that this raw cloud gives. A level that reads its k
  /// nearest neighbours keeps its k. Throws `invalid_argument` for a cloud with no points, and
  /// `model_mismatch` for one in degrees.
  Model calibrate(Context& context, const Cloud& cloud) const;

  /// One pass over a batch of clouds, `[N, 3]`, that are already subsampled at `info().cell`. `features` is
  /// `[N, info().features.size()]`. Returns logits `[N, classes]` in the order given, or `[B, classes]` from
  /// a classifier, where `points` lives. Unknown neighbour limits are estimated from the batch, with a
  /// warning. A backbone has no logits, and throws `model_mismatch`.
  Array<float> forward(Context& context, View<const float> points, View<const float> features,
                       const Lengths& lengths = {}) const;

  /// The same, into the caller's buffer. Once warm, this allocates nothing.
  void forward(Context& context, View<const float> points, View<const float> features, const Lengths& lengths,
               View<float> out) const;

  /// A pass like `forward` that returns the named layers, where `points` lives, and runs only what they need.
  /// Without names it returns `info().outputs`, then the logits if there are any. A name that is not in
  /// `layers()` throws `invalid_argument`. The context keeps packed weights for each list of names that it
  /// sees.
  std::vector<LayerOutput> compute(Context& context, View<const float> points, View<const float> features,
                                   const Lengths& lengths = {},
                                   const std::vector<std::string>& names = {}) const;

  /// Labels a whole raw cloud of any extent, in tiles or, if the model has a group norm or reads coordinates
  /// inside its sphere, in spheres of its input or test radius. Returns a class code for each point, or -1
  /// where a coordinate is not finite. Throws `model_mismatch` before any work if the model labels no points,
  /// or the cloud's `units` are degrees, or it lacks a field that the model reads, or the model is for
  /// airborne surveys and the cloud is none. Unknown neighbour limits are estimated once from the whole
  /// cloud, with a warning.
  std::vector<std::int32_t> segment(Context& context, const Cloud& cloud,
                                    const SegmentOptions& options = {}) const;

  /// The same for bare coordinates in metres, `[N, 3]` in host memory.
  std::vector<std::int32_t> segment(Context& context, View<const double> points,
                                    const SegmentOptions& options = {}) const;

  /// A move copies, so that no model is ever empty.
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;

 private:
  friend struct detail::Access;
  explicit Model(std::shared_ptr<const detail::Network> network);
  const std::shared_ptr<const detail::Network>& state() const { return network_; }
  std::shared_ptr<const detail::Network> network_;
};

}  // namespace kpconv
