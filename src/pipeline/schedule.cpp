#include "pipeline/schedule.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "ops/arguments.hpp"

namespace kpconv {
namespace {

using detail::ContextState;

/// The tiles that wait for a device. The largest go first, so that the devices finish together.
class TileQueue {
 public:
  explicit TileQueue(std::vector<Tile> tiles) { add(std::move(tiles)); }

  /// Nothing if no tile waits. With `wait`, only once none can come, or once a tile was finished meanwhile.
  std::optional<Tile> take(bool wait) {
    std::unique_lock lock(mutex_);
    if (wait && waiting_.empty() && taken_ > 0 && !stopped_) changed_.wait(lock);
    if (waiting_.empty() || stopped_) return {};
    std::ranges::pop_heap(waiting_, {}, size_of);
    Tile tile = std::move(waiting_.back());
    waiting_.pop_back();
    ++taken_;
    return tile;
  }

  /// Ends a taken tile, and puts what is left of it in the queue.
  void settle(std::vector<Tile> rest = {}) {
    const std::lock_guard lock(mutex_);
    add(std::move(rest));
    --taken_;
    changed_.notify_all();
  }

  void stop() {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
  }

  bool over() {
    const std::lock_guard lock(mutex_);
    return stopped_ || (waiting_.empty() && taken_ == 0);
  }

 private:
  static size_t size_of(const Tile& tile) { return tile.rows.size(); }

  void add(std::vector<Tile> tiles) {
    for (Tile& tile : tiles) {
      waiting_.push_back(std::move(tile));
      std::ranges::push_heap(waiting_, {}, size_of);
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Tile> waiting_;
  int64_t taken_ = 0;
  bool stopped_ = false;
};

/// One device's share of the work.
class Lane {
 public:
  Lane(const Cover& cover, const TileWork& work, TileQueue& queue)
      : cover_(cover), work_(work), queue_(queue) {}

  void run(ContextState& context, const std::function<void()>& report) {
    std::optional<Started> started;
    while (!queue_.over()) {
      next_ = queue_.take(!running_);
      std::optional<Uploaded> uploaded;
      if (next_ && !cover_.too_large(*next_, 0))
        uploaded.emplace(context, cover_.points_of(context.threads, *next_));
      if (started) {
        work_.finish(started->input, started->output);
        started.reset();
        running_.reset();
        queue_.settle();
      }
      report();
      if (uploaded) started = start(context, *uploaded);
      if (started) {
        running_.swap(next_);
      } else if (next_) {
        queue_.settle(cover_.split(context.threads, *next_));
        next_.reset();
      }
    }
  }

  /// After `run` has thrown, returns the unfinished tiles to the queue.
  void give_back() {
    for (std::optional<Tile>* tile : {&next_, &running_}) {
      if (*tile) queue_.settle({*std::exchange(*tile, {})});
    }
  }

 private:
  struct Uploaded {
    Uploaded(ContextState& context, TilePoints points)
        : raw(std::move(points)),
          positions(context.backend(), raw.points),
          features(context.backend(), raw.features) {}

    TilePoints raw;
    Input<float> positions;
    Input<float> features;
  };

  struct Started {
    TileInput input;
    Array<float> output;
  };

  /// Nothing if the tile turns out to have too many cells.
  std::optional<Started> start(ContextState& context, Uploaded& uploaded) const {
    Backend& backend = context.backend();
    TileInput input{.context = &context, .owned_rows = std::move(uploaded.raw.owned_rows)};
    const std::array<int64_t, 2> raw_starts{0, uploaded.raw.points.rows()};
    input.cells =
        backend.group_cells({*uploaded.positions, raw_starts}, inverse_of_cell(cover_.cell()), input.starts);
    if (cover_.too_large(*next_, input.cells.count)) return {};
    input.points = backend.allocate<float>(input.cells.count, 3);
    input.features = backend.allocate<float>(input.cells.count, uploaded.raw.features.cols());
    backend.cell_means(input.cells, *uploaded.positions, input.points);
    backend.cell_means(input.cells, *uploaded.features, input.features);
    Array<float> output = work_.start(input);
    return Started{std::move(input), std::move(output)};
  }

  const Cover& cover_;
  const TileWork& work_;
  TileQueue& queue_;
  std::optional<Tile> next_;
  std::optional<Tile> running_;
};

bool is_device_fault(const Error& error) {
  return error.code() == ErrorCode::device_failure || error.code() == ErrorCode::device_unavailable ||
         error.code() == ErrorCode::out_of_memory;
}

/// Runs a lane on the context's device and, where "auto" chose that device and it fails, on its successors.
void run_with_successors(ContextState& context, Lane& lane, const std::function<void()>& report) {
  while (true) {
    ContextState& current = context.in_charge();
    try {
      return lane.run(current, report);
    } catch (const Error& error) {
      if (!current.open_successor || !is_device_fault(error)) throw;
      lane.give_back();
      current.prepared.clear();
      current.successor = current.open_successor();
      context.warn(fmt::format("{} failed, so the job goes on with {}: {}", current.device.id,
                               current.successor->device().id, error.what()));
    }
  }
}

}  // namespace

void for_each_tile(ContextState& context, const Cover& cover, const TileWork& work) {
  TileQueue queue(cover.tiles(context.threads));
  const auto report = [&] {
    context.pass_on_partners_warnings();
    if (work.report) work.report();
  };
  run_together(1 + static_cast<int>(context.partners.size()), [&](int index) {
    Lane lane(cover, work, queue);
    try {
      if (index == 0) return run_with_successors(context, lane, report);
      lane.run(context.partners[index - 1].state(), [] {});
    } catch (...) {
      queue.stop();
      throw;
    }
  });
  report();
}

}  // namespace kpconv
