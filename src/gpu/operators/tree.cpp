// Searches in the tree of kernels/tree.cl.

#include "gpu/operators/tree.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/views.hpp"
#include "gpu/operators/curve.hpp"
#include "gpu/operators/selection.hpp"

namespace kpconv::gpu {
namespace {

// The levels that one launch adds to the tree.
constexpr int levels_per_launch = 4;

// For a descent that visits some dozens of leaves.
constexpr int64_t instructions_per_round = 32768;

uint64_t limit_within(float radius) { return uint64_t{std::bit_cast<uint32_t>(radius * radius)} << 32; }

/// Above the key of every finite point, and not above that of an empty box.
constexpr uint64_t no_limit = uint64_t{std::bit_cast<uint32_t>(INFINITY)} << 32 | INT32_MAX;

class Tree final : public PointIndex {
 public:
  Tree(Launcher& launcher, const Batch& supports, OwnSearch own)
      : launcher_(launcher),
        own_(std::move(own)),
        curve_(launcher, supports),
        height_(bits_for(std::max<int64_t>(supports.points.rows - 1, 0) / tree_leaf)),
        boxes_(launcher.allocate<float>(int64_t{2} << height_, floats_in_box)) {
    for (int end = 2 << height_, first = end / 2; end > 1;
         end = std::exchange(first, std::max(first >> levels_per_launch, 1))) {
      launcher.launch(Kernel::tree_boxes, covering(end - first), curve_.entries, row_count(supports.points),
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
  /// Taking the supports in their own order lets neighbouring threads go the same way.
  const int32_t* order_of(const Batch& queries) const {
    return same_view(queries.points, curve_.batch.points) ? curve_.order.data() : nullptr;
  }

  /// Launches a kernel that begins with TREE_PARAMETERS.
  template <class... Rest>
  void launch(Kernel kernel, LaunchConfig config, const Batch& queries, uint64_t limit, const Rest&... rest) {
    const DeviceBatch uploaded = launcher_.upload_starts(queries);
    launcher_.launch(kernel, config, uploaded.arguments(), order_of(queries), curve_.batch.starts.data(),
                     row_count(curve_.batch.points), curve_.entries, boxes_, height_, limit, rest...);
  }

  void select(const Batch& queries, uint64_t limit, RowOrder order, const int64_t* offsets, int64_t width,
              View<int32_t> out) {
    if (offsets == nullptr && own_ &&
        own_({launcher_.upload_starts(queries), order_of(queries), curve_.batch, curve_.entries.data(),
              boxes_.data(), height_, limit, out}))
      return;
    launch(Kernel::select_in_tree, selecting(queries.points.rows, width, instructions_per_round), queries,
           limit, offsets, width, int{order == RowOrder::nearest_first}, out);
  }

  void list(const Batch& queries, float radius, const int64_t* offsets, View<int32_t> out) {
    const LaunchConfig config{.blocks = covering(queries.points.rows).blocks,
                              .instructions = instructions_per_round};
    launch(Kernel::list_in_tree, config, queries, limit_within(radius), offsets, out);
  }

  Launcher& launcher_;
  OwnSearch own_;
  Curve curve_;
  int height_;
  Array<float> boxes_;
};

}  // namespace

std::shared_ptr<PointIndex> build_tree(Launcher& launcher, const Batch& supports, OwnSearch own) {
  return std::make_shared<Tree>(launcher, supports, std::move(own));
}

void find_nearest_in_tree(Launcher& launcher, const FindNearestArgs& args, OwnSearch own) {
  if (args.table.rows > 0)
    Tree(launcher, args.supports, std::move(own)).find_nearest(args.queries, args.order, args.table);
}

}  // namespace kpconv::gpu
