#include <algorithm>

#include "cpu/geometry/geometry_kernels.hpp"
#include "cpu/geometry/operators.hpp"
#include "cpu/geometry/sampling_tree.hpp"
#include "cpu/geometry/z_order.hpp"

namespace kpconv::cpu {
namespace {

using Branch = SamplingTree::Branch;
using Leaf = SamplingTree::Leaf;

/// Every gap is infinite at first, and the first sample is named as the widest of the nodes that hold it.
template <int Size, class Axes>
void summarize(const SamplingTree::Gaps<Size>& gaps, const Axes& low, const Axes& high, int32_t first,
               Branch& parent, int64_t slot) {
  int32_t id = INT32_MAX;
  for (const int32_t other : gaps.ids) id = std::min(id, other == first ? -1 : other);
  parent.gaps.widths[slot] = INFINITY;
  parent.gaps.ids[slot] = id < 0 ? first : id;
  for (int axis = 0; axis < 3; ++axis) {
    parent.low[axis][slot] = std::ranges::min(low[axis]);
    parent.high[axis][slot] = std::ranges::max(high[axis]);
  }
}

void close_spare_slots(Branch& branch, int64_t used) {
  for (int64_t slot = used; slot < tuning::sampling_fan; ++slot) {
    branch.gaps.widths[slot] = SamplingTree::closed;
    branch.gaps.ids[slot] = INT32_MAX;
    for (int axis = 0; axis < 3; ++axis) {
      branch.low[axis][slot] = branch.low[axis][0];
      branch.high[axis][slot] = branch.high[axis][0];
    }
  }
}

/// Spare slots repeat the last point, which leaves the box alone.
void fill_leaf(Leaf& leaf, const PointSet& cloud, const Array<int32_t>& order, int64_t begin) {
  for (int64_t slot = 0; slot < tuning::sampling_leaf; ++slot) {
    const bool spare = begin + slot >= order.rows();
    const int32_t index = order(spare ? order.rows() - 1 : begin + slot);
    leaf.gaps.widths[slot] = spare ? SamplingTree::closed : INFINITY;
    leaf.gaps.ids[slot] = spare ? INT32_MAX : cloud.id(index);
    for (int axis = 0; axis < 3; ++axis) leaf.axes[axis][slot] = cloud.points(index, axis);
  }
}

/// Returns how many samples there are.
int64_t sample_cloud(const Workspace& work, const Batch& batch, int64_t index, int64_t start,
                     View<int32_t> out) {
  const PointSet cloud = cloud_of(batch, index);
  if (out.rows == 0) return 0;
  const Array<int32_t> order = z_order(work, cloud);
  if (order.rows() == 0) return 0;
  const int32_t first = is_finite(cloud.point(start - cloud.first_id)) ? static_cast<int32_t>(start)
                                                                       : cloud.id(std::ranges::min(order));

  constexpr int64_t fan = tuning::sampling_fan;
  auto leaves = work.allocate<Leaf>(divide_up(order.rows(), tuning::sampling_leaf));
  SamplingTree tree{.leaves = leaves.data()};
  std::array<Array<Branch>, std::tuple_size_v<decltype(tree.levels)>> levels;
  for (int64_t children = leaves.rows();; children = levels[tree.top++].rows()) {
    levels[tree.top] = work.allocate<Branch>(divide_up(children, fan));
    tree.levels[tree.top] = levels[tree.top].data();
    work.threads.parallel_for(children, 4 * fan, [&](Chunk chunk) {
      for (int64_t child = chunk.begin; child < chunk.end; ++child) {
        Branch& parent = tree.levels[tree.top][child / fan];
        if (tree.top == 0) {
          Leaf& leaf = leaves(child);
          fill_leaf(leaf, cloud, order, child * tuning::sampling_leaf);
          summarize(leaf.gaps, leaf.axes, leaf.axes, first, parent, child % fan);
        } else {
          const Branch& branch = tree.levels[tree.top - 1][child];
          summarize(branch.gaps, branch.low, branch.high, first, parent, child % fan);
        }
      }
    });
    close_spare_slots(tree.levels[tree.top][(children - 1) / fan], (children - 1) % fan + 1);
    if (children <= fan) break;
  }

  out.rows = std::min(out.rows, order.rows());
  work.geometry.take_farthest(tree, batch.points, first, out);
  return out.rows;
}

}  // namespace

void CpuSampling::farthest_points(const FarthestPointsArgs& args) {
  work_.threads.parallel_for(args.batch.clouds(), 1, [&](Chunk cloud) {
    const View<int32_t> rows = rows_of(args.out, args.out_starts[cloud.begin], args.out_starts[cloud.end]);
    const int64_t taken = sample_cloud(work_, args.batch, cloud.index, args.firsts[cloud.index], rows);
    for (int64_t i = taken; i < rows.rows; ++i) rows(i) = -1;
  });
}

}  // namespace kpconv::cpu
