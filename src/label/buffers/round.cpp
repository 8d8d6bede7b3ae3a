#include "label/buffers/round.hpp"

#include <algorithm>
#include <bit>

#include "core/random.hpp"
#include "core/views.hpp"
#include "label/airborne/features.hpp"

namespace kpconv::survey {
namespace {

constexpr int64_t points_in_a_small_round = 1'000'000;
/// A tile buffer's surroundings take as much memory as this many points.
constexpr int64_t points_like_surroundings = 20'000;

View<const double> columns(const Array<double>& records, int64_t first, int64_t count) {
  return {records.data() + first, records.rows(), count, records.cols()};
}

}  // namespace

LoadedTile::LoadedTile(const TileStore& store, TileBuffer buffer, const ModelInfo& model, bool heights)
    : store_(store),
      buffer_(std::move(buffer)),
      half_cell_(model.cell / 2),
      records_(buffer_.points() <= store.grid().max_points ? load() : load_thinned()),
      scan_(columns(records_, 0, 3), columns(records_, first_field, store.width() - first_field),
            airborne::is_airborne(model) ? ModelInfo() : model) {
  if (needs_steps(model, heights)) steps_.emplace(store.threads(), model, buffer_.square, scan_);
}

void LoadedTile::prepare() {
  if (!steps_ || !buffer_.surroundings) return;
  steps_->prepare({records_.data(), records_.rows(), 3, records_.cols()}, columns(records_, first_field, 1),
                  store_.grid().margin, *std::exchange(buffer_.surroundings, {}));
}

void LoadedTile::finish(const SegmentOptions& options, const Labels& labels) const {
  if (steps_) steps_->finish(options, labels);
}

int64_t LoadedTile::owned() const {
  int64_t count = 0;
  for (const Run& run : buffer_.runs) count += run.owned;
  return count;
}

size_t LoadedTile::KeyHash::operator()(const Key& key) const { return hash_of(key); }

/// A point inside the square needs a stand-in that is inside too.
LoadedTile::Key LoadedTile::key_of(const double* record) const {
  return {std::floor(record[0] / half_cell_), std::floor(record[1] / half_cell_),
          std::floor(record[2] / half_cell_), buffer_.square.holds(record[0], record[1]) ? 1.0 : 0.0};
}

Array<double> LoadedTile::load() {
  Array<double> records(buffer_.points(), store_.width());
  int64_t first = 0;
  for (const Run& run : buffer_.runs) {
    TileStore::read(run, {&records(first), run.points, records.cols()});
    first += run.points;
  }
  return records;
}

Array<double> LoadedTile::load_thinned() {
  std::vector<double> kept;
  for (const Run& run : buffer_.runs) {
    const Array<double> records = store_.read(run);
    for (int64_t row = 0; row < run.points; ++row) {
      const double* const record = &records(row);
      if (stand_ins_.try_emplace(key_of(record), static_cast<int32_t>(stand_ins_.size())).second)
        kept.insert(kept.end(), record, record + records.cols());
    }
  }
  Array<double> records(std::ssize(stand_ins_), store_.width());
  std::ranges::copy(kept, records.begin());
  return records;
}

void LoadedTile::spread(const Labels& labels, const std::function<bool(const Run&)>& wanted,
                        const std::function<void(Source, View<const int32_t>)>& take) const {
  const Extras extras{labels.probabilities.cols, labels.heights.present()};
  const bool thinned = !stand_ins_.empty();
  int64_t next = 0;
  for (const Run& run : buffer_.runs) {
    const int64_t first = std::exchange(next, next + run.points);
    if (!wanted(run)) continue;
    const Array<double> all = thinned ? store_.read(run) : Array<double>();
    Array<int32_t> results(run.points, extras.result_width());
    int64_t count = 0;
    for (int64_t i = 0; i < run.points; ++i) {
      const double* const record = thinned ? &all(i) : &records_(first + i);
      if ((thinned || steps_) && !buffer_.square.holds(record[0], record[1])) continue;
      const int64_t row = thinned ? stand_ins_.at(key_of(record)) : first + i;
      if (labels.classes(row) < 0) continue;
      int32_t* const result = &results(count++);
      result[result_row] = static_cast<int32_t>(record[row_column]);
      result[result_class] = labels.classes(row);
      for (int64_t index = 0; index < labels.probabilities.cols; ++index)
        result[first_probability + index] = std::bit_cast<int32_t>(labels.probabilities(row, index));
      if (extras.heights) result[results.cols() - 1] = std::bit_cast<int32_t>(labels.heights(row));
    }
    take(run.source, {results.data(), count, results.cols()});
  }
}

Round::Round(detail::ContextState& context, std::shared_ptr<const Network> network, const TileStore& store,
             const SegmentOptions& options, Extras extras, Receiver receiver)
    : context_(context),
      network_(std::move(network)),
      store_(store),
      options_(options),
      extras_(extras),
      receiver_(std::move(receiver)) {}

void Round::add(TileBuffer buffer) {
  if (std::ranges::none_of(buffer.runs, receiver_.wanted)) return;
  if (buffers_.size() > context_.partners.size() && points_ + buffer.points() > points_in_a_small_round)
    finish();
  const int64_t minimum = buffer.surroundings ? points_like_surroundings : 0;
  points_ += std::max(
      minimum, buffers_.emplace_back(store_, std::move(buffer), network_->info, extras_.heights).size());
  if (buffers_.size() > context_.partners.size() && points_ > points_in_a_small_round) finish();
}

void Round::finish() {
  std::deque<LoadedTile> buffers = std::exchange(buffers_, {});
  points_ = 0;
  // Much of the work on one tile buffer's rasters is serial.
  store_.threads().parallel_for(std::ssize(buffers), 1, [&](Chunk chunk) { buffers[chunk.index].prepare(); });
  std::vector<Piece> pieces;
  std::vector<Array<int32_t>> classes;
  std::vector<Array<float>> floats;
  std::vector<Labels> labels;
  int64_t owned = 0;
  int64_t all = 0;
  for (const LoadedTile& buffer : buffers) {
    owned += buffer.owned();
    all += buffer.size();
    pieces.push_back(buffer.piece());
    labels.push_back({classes.emplace_back(buffer.size(), 1)});
    if (extras_.probabilities > 0)
      labels.back().probabilities = floats.emplace_back(buffer.size(), extras_.probabilities);
    if (extras_.heights) labels.back().heights = floats.emplace_back(buffer.size(), 1);
  }
  // Steps need the labels of the margins too, which are no progress.
  label(context_, network_, options_, pieces, labels,
        [&](int64_t done) { receiver_.report(done * owned / std::max<int64_t>(all, 1)); });
  store_.threads().parallel_for(std::ssize(buffers), 1, [&](Chunk chunk) {
    buffers[chunk.index].finish(options_, labels[chunk.index]);
  });
  for (size_t index = 0; index < buffers.size(); ++index)
    buffers[index].spread(labels[index], receiver_.wanted, receiver_.take);
}

}  // namespace kpconv::survey
