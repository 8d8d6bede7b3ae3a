#pragma once

/// Labelling tile buffers.

#include <memory>
#include <unordered_map>

#include "label/buffers/tile_buffers.hpp"
#include "label/square_steps.hpp"

namespace kpconv::survey {

/// A point's result is a row of 32-bit values: its row in its batch, its class's index, and the bits of any
/// probabilities and then of any height.
enum ResultColumn { result_row, result_class, first_probability };

/// What is wanted beside the classes.
struct Extras {
  int64_t probabilities = 0;  ///< One for each class, or none.
  bool heights = false;

  int64_t result_width() const { return first_probability + probabilities + (heights ? 1 : 0); }
};

/// A tile buffer in memory. One that is too large even so, such as the ground round a terrestrial scanner,
/// keeps one point for each half cell, which stands for the others there.
class LoadedTile {
 public:
  LoadedTile(const TileStore& store, TileBuffer buffer, const ModelInfo& model, bool heights);
  LoadedTile(const LoadedTile&) = delete;
  LoadedTile& operator=(const LoadedTile&) = delete;

  Piece piece() const { return steps_ ? steps_->piece() : Piece{&scan_, buffer_.square}; }
  int64_t size() const { return scan_.size(); }
  int64_t owned() const;

  /// The steps before and after the network, if there are any.
  void prepare();
  void finish(const SegmentOptions& options, const Labels& labels) const;

  /// Hands over the results for the points that each wanted run has inside the square.
  void spread(const Labels& labels, const std::function<bool(const Run&)>& wanted,
              const std::function<void(Source, View<const int32_t>)>& take) const;

 private:
  using Key = std::array<double, 4>;
  struct KeyHash {
    size_t operator()(const Key& key) const;
  };

  Key key_of(const double* record) const;
  Array<double> load();
  Array<double> load_thinned();

  const TileStore& store_;
  TileBuffer buffer_;
  double half_cell_;
  std::unordered_map<Key, int32_t, KeyHash> stand_ins_;  ///< Empty unless it is thinned.
  Array<double> records_;
  Scan scan_;
  std::optional<SquareSteps> steps_;
};

/// Labels tile buffers in rounds, so that each device has a tile and small ones share the cost of a call.
/// While the network runs on one round, other threads finish the one before it and prepare the next.
class Round {
 public:
  struct Receiver {
    std::function<bool(const Run&)> wanted;  ///< Called on any thread. The others are called on the caller's.
    std::function<void(Source, View<const int32_t>)> take;
    std::function<void(int64_t)> report;  ///< With about the points that are done and not yet taken.
  };

  Round(detail::ContextState& context, std::shared_ptr<const Network> network, const TileStore& store,
        const SegmentOptions& options, Extras extras, Receiver receiver);

  /// May first label those that were added before.
  void add(TileBuffer buffer);
  void finish();

 private:
  /// A tile buffer on its way.
  struct Work {
    TileBuffer buffer;
    std::unique_ptr<LoadedTile> tile;
    int64_t owned = 0;
    Array<int32_t> classes;
    Array<float> probabilities;
    Array<float> heights;
    std::vector<std::pair<Source, Array<int32_t>>> results;

    Labels labels() { return {classes, probabilities, heights}; }
  };

  /// Moves each round on by one stage.
  void advance();
  void prepare(Work& work) const;
  void label_prepared();
  void finish(Work& work) const;

  detail::ContextState& context_;
  std::shared_ptr<const Network> network_;
  const TileStore& store_;
  SegmentOptions options_;
  Extras extras_;
  Receiver receiver_;
  std::vector<Work> waiting_;
  std::vector<Work> prepared_;
  std::vector<Work> labelled_;
  int64_t waiting_points_ = 0;
};

}  // namespace kpconv::survey
