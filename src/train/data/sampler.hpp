#pragma once

#include "core/context_state.hpp"
#include "net/run/pyramid.hpp"
#include "train/data/distortion.hpp"
#include "train/data/raw_samples.hpp"
#include "train/data/training_data.hpp"

namespace kpconv {

/// Samples that are subsampled at the model's cell and in the back end's memory.
struct Samples {
  Samples(Backend& backend, const RawSamples& raw, const ModelInfo& model);

  /// Builds their pyramid on the host, where they must be, and moves all that a step needs to a GPU. That GPU
  /// then has no size to send back.
  void move_to(Backend& device, Backend& host, const Network& network);

  Batch batch() const { return {points, starts}; }

  std::vector<int64_t> starts;
  Cells cells;  ///< Of the raw points.
  Array<float> points;
  Array<float> features;
  /// For each weight, the indices of its points' classes. Other points have values that are no index.
  std::vector<std::pair<double, Array<int32_t>>> labels;
  std::vector<int64_t> class_points;
  /// Each point's index into `sets`, or a negative number. Empty if no point has one.
  Array<int32_t> set_of_point;
  int64_t set_points = 0;
  std::span<const std::vector<int32_t>> sets;
  std::optional<Pyramid> pyramid;
};

/// Cuts samples of the input radius out of the data: spheres for a network that runs on them, else upright
/// cylinders. A step's samples depend on the seed and its number alone.
class Sampler {
 public:
  /// Both must outlive it.
  Sampler(const TrainingData& data, const Network& network, const Augmentation& augmentation, uint64_t seed);

  /// Each sample lies round a point of a code drawn at random, so the rare parts of a merged class get their
  /// turn too. They come stacked, unless the network needs a pass for each.
  std::vector<RawSamples> draw(const Threads& threads, int64_t step, int count) const;

  /// An undistorted sample round the square, with labels only inside it.
  RawSamples validation(const Threads& threads, const Square& square) const;

 private:
  struct Center {
    int file = 0;
    Position position{};
    int32_t code = 0;
    double density = 0;  ///< Points to a square metre.
  };

  /// The blocks that hold a code, each with the number of its points up to that block's end.
  struct CodeBlocks {
    int32_t code = 0;
    std::vector<int64_t> blocks;
    std::vector<int64_t> ends;
  };

  Center draw_center(Random& random) const;
  Center center_of(const Square& square) const;
  RawSamples cut(const Center& center, double radius, const Distortion& distortion, Random& random,
                 const Square* scored) const;
  void add_buildings(RawSamples& sample, double radius, const Distortion& distortion, Random& random) const;
  RawSamples draw_airborne(Random& random) const;
  RawSamples draw_one(const Threads& threads, Random& random) const;
  void finish(const Threads& threads, double height, RawSamples& sample, Random& random) const;
  void finish_features(double height, RawSamples& sample) const;

  const TrainingData& data_;
  const ModelInfo& model_;
  bool spheres_;
  bool stacks_;
  bool airborne_;
  bool generates_;
  Augmentation augmentation_;
  uint64_t seed_;
  std::vector<CodeBlocks> by_code_;
  std::vector<double> chances_;  ///< Of each code and those before it.
};

}  // namespace kpconv
