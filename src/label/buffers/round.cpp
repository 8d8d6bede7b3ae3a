#include "label/buffers/round.hpp"

#include <algorithm>
#include <bit>

#include "core/overlap.hpp"
#include "core/random.hpp"
#include "core/views.hpp"
#include "label/airborne/features.hpp"

namespace kpconv::survey {
namespace {

/// A round has about this many points for every two threads, since much of the work on a tile's rasters is
/// serial.
constexpr int64_t points_in_a_small_round = 1'000'000;
constexpr int max_small_rounds = 8;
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
  const int64_t points = std::max(buffer.surroundings ? points_like_surroundings : 0, buffer.points());
  const int64_t room =
      points_in_a_small_round * std::clamp(store_.threads().count() / 2, 1, max_small_rounds);
  if (waiting_.size() > context_.partners.size() && waiting_points_ + points > room) {
    // One thread gains nothing from holding two rounds.
    store_.threads().count() == 1 ? finish() : advance();
  }
  waiting_points_ += points;
  waiting_.push_back({std::move(buffer)});
}

void Round::finish() {
  while (!waiting_.empty() || !prepared_.empty() || !labelled_.empty()) advance();
}

void Round::advance() {
  // Each frees a tile before it loads one.
  std::vector<std::function<void()>> tasks;
  for (size_t index = 0; index < std::max(labelled_.size(), waiting_.size()); ++index) {
    tasks.emplace_back([this, index] {
      if (index < labelled_.size()) finish(labelled_[index]);
      if (index < waiting_.size()) prepare(waiting_[index]);
    });
  }
  beside(
      store_.threads(), [this] { label_prepared(); }, tasks);
  for (const Work& work : std::exchange(labelled_, std::exchange(prepared_, std::exchange(waiting_, {})))) {
    for (const auto& [source, results] : work.results) receiver_.take(source, results);
  }
  waiting_points_ = 0;
}

void Round::prepare(Work& work) const {
  work.tile = std::make_unique<LoadedTile>(store_, std::move(work.buffer), network_->info, extras_.heights);
  work.tile->prepare();
  work.owned = work.tile->owned();
}

void Round::label_prepared() {
  if (prepared_.empty()) return;
  std::vector<Piece> pieces;
  std::vector<Labels> labels;
  int64_t owned = 0;
  int64_t all = 0;
  for (Work& work : prepared_) {
    const int64_t size = work.tile->size();
    owned += work.owned;
    all += size;
    work.classes = Array<int32_t>(size, 1);
    if (extras_.probabilities > 0) work.probabilities = Array<float>(size, extras_.probabilities);
    if (extras_.heights) work.heights = Array<float>(size, 1);
    pieces.push_back(work.tile->piece());
    labels.push_back(work.labels());
  }
  int64_t before = 0;
  for (const Work& work : labelled_) before += work.owned;
  // Steps need the labels of the margins too, which are no progress.
  label(context_, network_, options_, pieces, labels,
        [&](int64_t done) { receiver_.report(before + done * owned / std::max<int64_t>(all, 1)); });
}

void Round::finish(Work& work) const {
  work.tile->finish(options_, work.labels());
  work.tile->spread(work.labels(), receiver_.wanted, [&](Source source, View<const int32_t> results) {
    Array<int32_t>& copy =
        work.results.emplace_back(source, Array<int32_t>(results.rows, results.cols)).second;
    std::copy_n(results.data, copy.size(), copy.data());
  });
  work.tile.reset();
  work.classes = {};
  work.probabilities = {};
  work.heights = {};
}

}  // namespace kpconv::survey
