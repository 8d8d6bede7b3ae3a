#include "label/tiles/schedule.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>

#include "ops/arguments.hpp"

namespace kpconv {
namespace {

using detail::ContextState;

struct QueuedTile {
  size_t cover = 0;
  Tile tile;
};

/// The tiles that wait for a device. The largest go first, so that the devices finish together.
class TileQueue {
 public:
  TileQueue(const Threads& threads, const Covers& covers) {
    for (size_t cover = 0; cover < covers.size(); ++cover) add(cover, covers[cover]->tiles(threads));
  }

  /// Nothing if no tile waits. With `wait`, only once none can come, or once a tile was finished meanwhile.
  std::optional<QueuedTile> take(bool wait) {
    std::unique_lock lock(mutex_);
    if (wait && waiting_.empty() && taken_ > 0 && !stopped_) changed_.wait(lock);
    if (waiting_.empty() || stopped_) return {};
    std::ranges::pop_heap(waiting_, {}, size_of);
    QueuedTile task = std::move(waiting_.back());
    waiting_.pop_back();
    ++taken_;
    return task;
  }

  /// Ends a taken task, and puts what is left of it in the queue.
  void settle(std::optional<QueuedTile>& task, std::vector<Tile> rest = {}) {
    const std::lock_guard lock(mutex_);
    if (task) add(task->cover, std::move(rest));
    task.reset();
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
  static size_t size_of(const QueuedTile& task) { return task.tile.rows.size(); }

  void add(size_t cover, std::vector<Tile> tiles) {
    for (Tile& tile : tiles) {
      waiting_.push_back({cover, std::move(tile)});
      std::ranges::push_heap(waiting_, {}, size_of);
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<QueuedTile> waiting_;
  int64_t taken_ = 0;
  bool stopped_ = false;
};

/// One device's share of the work.
class Lane {
 public:
  Lane(const Covers& covers, const TileWork& work, TileQueue& queue)
      : covers_(covers), work_(work), queue_(queue) {}

  void run(ContextState& context, const std::function<void()>& report) {
    std::optional<Started> started;
    while (!queue_.over()) {
      next_ = queue_.take(!running_);
      std::optional<Uploaded> uploaded;
      if (next_ && !covers_[next_->cover]->too_large(next_->tile, 0))
        uploaded.emplace(context, covers_[next_->cover]->points_of(context.threads, next_->tile, work_.turn));
      if (started) {
        work_.finish(started->input, started->output);
        started.reset();
        queue_.settle(running_);
      }
      report();
      if (next_ && uploaded) started = start(context, *next_, *uploaded);
      if (started) {
        running_.swap(next_);
      } else if (next_) {
        queue_.settle(next_, covers_[next_->cover]->split(context.threads, next_->tile));
      }
    }
  }

  /// After `run` has thrown, returns the unfinished tiles to the queue.
  void give_back() {
    for (std::optional<QueuedTile>* task : {&next_, &running_}) {
      if (*task) queue_.settle(*task, {std::move((*task)->tile)});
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
  std::optional<Started> start(ContextState& context, const QueuedTile& task, Uploaded& uploaded) const {
    const Cover& cover = *covers_[task.cover];
    Backend& backend = context.backend();
    TileInput input{
        .context = &context, .cover = task.cover, .owned_rows = std::move(uploaded.raw.owned_rows)};
    const std::array<int64_t, 2> raw_starts{0, uploaded.raw.points.rows()};
    input.cells = backend.sampling->group_cells(
        {{*uploaded.positions, raw_starts}, inverse_of_cell(cover.cell()), input.starts});
    if (cover.too_large(task.tile, input.cells.count)) return {};
    input.points = backend.allocate<float>(input.cells.count, 3);
    input.features = backend.allocate<float>(input.cells.count, uploaded.raw.features.cols());
    backend.sampling->cell_means({input.cells, *uploaded.positions, input.points});
    backend.sampling->cell_means({input.cells, *uploaded.features, input.features});
    Array<float> output = work_.start(input);
    return Started{std::move(input), std::move(output)};
  }

  const Covers& covers_;
  const TileWork& work_;
  TileQueue& queue_;
  std::optional<QueuedTile> next_;
  std::optional<QueuedTile> running_;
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

void for_each_tile(ContextState& context, const Covers& covers, const TileWork& work) {
  TileQueue queue(context.threads, covers);
  const auto report = [&] {
    context.pass_on_partners_warnings();
    if (work.report) work.report();
  };
  run_together(1 + static_cast<int>(context.partners.size()), [&](int index) {
    Lane lane(covers, work, queue);
    try {
      if (index == 0) return run_with_successors(context, lane, report);
      lane.run(state_of(context.partners[index - 1]), [] {});
    } catch (...) {
      queue.stop();
      throw;
    }
  });
  report();
}

}  // namespace kpconv
