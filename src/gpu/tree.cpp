// Nearest neighbours, the index and farthest points, which all begin with the tree of kernels/tree.cl.

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/point_index.hpp"
#include "core/views.hpp"
#include "gpu/gpu_backend.hpp"
#include "gpu/selection.hpp"

namespace kpconv::gpu {
namespace {

constexpr int64_t floats_in_box = 8;

// Any order of a cloud's points is right, and for so few the sorts cost more than they save.
constexpr int max_unsorted_points = 128;

// The levels that one launch adds to the tree.
constexpr int levels_per_launch = 4;

// For a descent that visits some dozens of leaves.
constexpr int64_t instructions_per_round = 32768;

// What one launch of the sampling may take, since its blocks cannot be cut short.
constexpr int64_t sampling_instructions = int64_t{1} << 23;

uint64_t limit_within(float radius) { return uint64_t{std::bit_cast<uint32_t>(radius * radius)} << 32; }

/// Above the key of every finite point, and not above that of an empty box.
constexpr uint64_t no_limit = uint64_t{std::bit_cast<uint32_t>(INFINITY)} << 32 | INT32_MAX;

}  // namespace

/// The points of a batch, sorted by cloud and along the curve.
struct GpuBackend::Curve {
  Curve(GpuBackend& backend, const Batch& given)
      : batch(backend.upload_starts(given)),
        order(backend.allocate<int32_t>(given.points.rows)),
        entries(backend.allocate<float>(given.points.rows, 4)) {
    const int count = row_count(given.points);
    auto keys = backend.allocate<uint32_t>(count);
    const int word_bits[] = {3 * curve_low_digits, 3 * curve_middle_digits, 32, bits_for(batch.clouds - 1)};
    for (int word = 0; word <= curve_words && word_bits[word] > 0 && count > 0; ++word) {
      backend.launch(Kernel::curve_keys, covering(count), batch.arguments(), word, keys, order);
      if (count <= max_unsorted_points) break;
      backend.runtime_->sort_pairs(keys, order, word_bits[word]);
    }
    backend.launch(Kernel::tree_entries, covering(count), batch.points, count, order, entries);
  }

  DeviceBatch batch;
  Array<int32_t> order;
  Array<float> entries;
};

class GpuBackend::Tree final : public PointIndex {
 public:
  Tree(GpuBackend& backend, const Batch& supports)
      : backend_(backend),
        curve_(backend, supports),
        height_(bits_for(std::max<int64_t>(supports.points.rows - 1, 0) / tree_leaf)),
        boxes_(backend.allocate<float>(int64_t{2} << height_, floats_in_box)) {
    for (int end = 2 << height_, first = end / 2; end > 1;
         end = std::exchange(first, std::max(first >> levels_per_launch, 1))) {
      backend.launch(Kernel::tree_boxes, covering(end - first), curve_.entries, row_count(supports.points),
                     height_, first, end, boxes_);
    }
  }

  void find_neighbors(const Batch& queries, float radius, RowOrder order, View<int32_t> table) override {
    select(queries, limit_within(radius), order, nullptr, table.cols, table);
  }

  void find_nearest(const Batch& queries, RowOrder order, View<int32_t> table) override {
    select(queries, no_limit, order, nullptr, table.cols, table);
  }

  void count_neighbors(const Batch& queries, float radius, View<int32_t> counts) override {
    list(queries, radius, nullptr, counts);
  }

  void list_neighbors(const Batch& queries, float radius, RowOrder order, const Array<int64_t>& offsets,
                      View<int32_t> indices) override {
    if (indices.rows == 0) return;
    if (order == RowOrder::any) return list(queries, radius, offsets.data(), indices);
    const int64_t usual_length = std::max<int64_t>(indices.rows / queries.points.rows, search_slots);
    select(queries, limit_within(radius), order, offsets.data(), usual_length, indices);
  }

 private:
  /// Launches a kernel that begins with TREE_PARAMETERS.
  template <class... Rest>
  void launch(Kernel kernel, LaunchConfig config, const Batch& queries, uint64_t limit, const Rest&... rest) {
    // Taking the supports in their own order lets the threads of a warp go the same way.
    const bool same = same_view(queries.points, curve_.batch.points);
    const DeviceBatch uploaded = backend_.upload_starts(queries);
    backend_.launch(kernel, config, uploaded.arguments(), same ? curve_.order.data() : nullptr,
                    curve_.batch.starts.data(), row_count(curve_.batch.points), curve_.entries, boxes_,
                    height_, limit, rest...);
  }

  void select(const Batch& queries, uint64_t limit, RowOrder order, const int64_t* offsets, int64_t width,
              View<int32_t> out) {
    launch(Kernel::select_in_tree, selecting(queries.points.rows, width, instructions_per_round), queries,
           limit, offsets, width, int{order == RowOrder::nearest_first}, out);
  }

  void list(const Batch& queries, float radius, const int64_t* offsets, View<int32_t> out) {
    const LaunchConfig config{.blocks = covering(queries.points.rows).blocks,
                              .instructions = instructions_per_round};
    launch(Kernel::list_in_tree, config, queries, limit_within(radius), offsets, out);
  }

  GpuBackend& backend_;
  Curve curve_;
  int height_;
  Array<float> boxes_;
};

void GpuBackend::find_nearest(const Batch& queries, const Batch& supports, RowOrder order,
                              View<int32_t> table) {
  if (table.rows > 0) Tree(*this, supports).find_nearest(queries, order, table);
}

std::shared_ptr<PointIndex> GpuBackend::index_points(const Batch& supports, float /*radius*/) {
  return std::make_shared<Tree>(*this, supports);
}

void GpuBackend::farthest_points(const Batch& batch, std::span<const int64_t> firsts, CloudStarts out_starts,
                                 View<int32_t> out) {
  if (out.rows == 0) return;
  const Curve curve(*this, batch);
  int64_t max_points = 0;
  int64_t max_samples = 0;
  staged_integers_.clear();
  for (int64_t cloud = 0; cloud < batch.clouds(); ++cloud) {
    for (const int64_t value : {firsts[cloud], out_starts[cloud], out_starts[cloud + 1]}) {
      staged_integers_.push_back(static_cast<int32_t>(value));
    }
    max_points = std::max(max_points, batch.starts[cloud + 1] - batch.starts[cloud]);
    max_samples = std::max(max_samples, out_starts[cloud + 1] - out_starts[cloud]);
  }
  const auto plan = upload(*this, view_of(staged_integers_));

  const int64_t stretches = batch.points.rows / sampling_stretch + batch.clouds();
  const auto gaps = allocate<float>(batch.points.rows);
  const auto boxes = allocate<float>(stretches, floats_in_box);
  const auto bids = allocate<uint64_t>(stretches);
  // A thread tests each of its boxes in about as many steps as a stretch has points, and narrows a few.
  const int64_t instructions_per_sample = max_points / block_size + 4096;
  const int64_t samples = divide_up(sampling_instructions, instructions_per_sample);
  for (int64_t done = 0; done < max_samples; done += samples) {
    launch(Kernel::take_farthest, {.blocks = batch.clouds(), .instructions = sampling_instructions},
           curve.batch.arguments(), curve.entries, plan, static_cast<int>(done), static_cast<int>(samples),
           gaps, boxes, bids, out);
  }
}

}  // namespace kpconv::gpu
