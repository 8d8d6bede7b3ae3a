// A pass over a scan as a fixed list of launches.

#include <algorithm>

#include "cuda/operators/arguments.hpp"
#include "cuda/operators/typed_kernels.hpp"

namespace kpconv::cuda {
namespace {

/// Keeps every block that a pass has used, and lends the released ones to its later steps.
class Arena final : public detail::Allocator {
 public:
  explicit Arena(std::shared_ptr<detail::Allocator> source) : source_(std::move(source)) {}

  void* allocate(size_t bytes) override {
    const auto size = static_cast<int64_t>(bytes);
    auto best = std::ranges::min_element(blocks_, {}, [&](const Block& block) {
      return block.in_use || block.memory.size() < size ? INT64_MAX : block.memory.size();
    });
    if (best == blocks_.end() || best->in_use || best->memory.size() < size)
      best = blocks_.insert(blocks_.end(), {detail::Access::make<Array<std::byte>>(source_, size, 1)});
    best->in_use = true;
    return best->memory.data();
  }

  void release(void* data) noexcept override {
    std::ranges::find(blocks_, data, [](Block& block) -> void* { return block.memory.data(); })->in_use =
        false;
  }

  Memory memory() const noexcept override { return Memory::device; }

 private:
  struct Block {
    Array<std::byte> memory;
    bool in_use = false;
  };

  std::shared_ptr<detail::Allocator> source_;
  std::vector<Block> blocks_;
};

struct LastLaunch final : Queue {
  void push(const Launch& given) override { launch = given; }
  Launch launch{};
};

Launch launch_of(const TypedKernels& typed, const ReadScanArgs& args) {
  ReadScanParams params{.scan = args.scan.data,
                        .stride = args.scan.stride,
                        .rows = row_count(args.scan),
                        .feature_count = static_cast<int>(args.features.size()),
                        .out = args.out.data,
                        .count = args.count,
                        .status = args.status};
  std::ranges::transform(args.features, params.features, [](const ScanFeature& feature) {
    return ReadScanParams::Feature{feature.column, feature.scale, feature.offset};
  });
  LastLaunch queue;
  typed.kernels.read_scan(queue, params);
  return queue.launch;
}

Launch launch_of(const TypedKernels& typed, const WriteLabelsArgs& args) {
  LastLaunch queue;
  typed.kernels.write_labels(queue, {matrix_of(args.logits), args.cell_of_points, args.codes, args.status,
                                     row_count(args.labels), args.labels.data, args.labels.stride});
  return queue.launch;
}

class Replay final : public RecordedPass {
 public:
  Replay(TypedKernels& typed, std::vector<Launch> launches, Array<int32_t> grid_counts,
         std::shared_ptr<Arena> arena)
      : typed_(typed),
        grid_counts_(std::move(grid_counts)),
        arena_(std::move(arena)),
        launches_(std::move(launches)),
        graph_(typed.device.make_graph(launches_)) {}

  void run(const ReadScanArgs& first, const WriteLabelsArgs& last) override {
    launches_.front() = launch_of(typed_, first);
    launches_.back() = launch_of(typed_, last);
    // A graph cannot be launched into a capture, but its kernels can.
    if (!typed_.capturing()) return graph_->run(launches_.front(), launches_.back());
    for (const Launch& launch : launches_) typed_.device.push(launch);
  }

 private:
  TypedKernels& typed_;
  Array<int32_t> grid_counts_;
  std::shared_ptr<Arena> arena_;
  std::vector<Launch> launches_;
  std::unique_ptr<LaunchGraph> graph_;
};

}  // namespace

int* TypedKernels::grid_counts(int64_t supports, Array<int32_t>& room) {
  if (recording_ != nullptr) return recording_->grid_counts.data();
  room = backend.allocate<int32_t>(grid_buckets(supports));
  kernels.clear(device, {room.data(), room.size()});
  return room.data();
}

std::unique_ptr<RecordedPass> TypedKernels::record(const ReadScanArgs& first,
                                                   const std::function<void()>& middle,
                                                   const WriteLabelsArgs& last) {
  const auto pass = [&] {
    push(launch_of(*this, first));
    middle();
    push(launch_of(*this, last));
  };
  // This loads the kernels and packs the weights, which must stay out of the recording.
  pass();

  Recording recording;
  grid_counts(first.out.rows, recording.grid_counts);
  const auto arena = std::make_shared<Arena>(backend.allocator());
  const std::shared_ptr<detail::Allocator> usual = backend.exchange_allocator(arena);
  const auto stop = [&] {
    recording_ = nullptr;
    backend.exchange_allocator(usual);
  };
  recording_ = &recording;
  try {
    pass();
  } catch (...) {
    stop();
    throw;
  }
  stop();
  return std::make_unique<Replay>(*this, std::move(recording.launches), std::move(recording.grid_counts),
                                  arena);
}

}  // namespace kpconv::cuda
