#include "core/backend/backend.hpp"

#include <optional>

#include "cpu/geometry/grid.hpp"
#include "cpu/geometry/operators.hpp"
#include "cpu/geometry/search.hpp"

namespace kpconv::cpu {
namespace {

/// A grid's keys leave room for the indices of its queries, so more than these are searched in turns.
constexpr int64_t min_turn = int64_t{1} << 18;

class CpuIndex final : public PointIndex {
 public:
  CpuIndex(const Workspace& work, const Batch& supports, float radius)
      : work_(work), clouds_(supports.clouds()) {
    work.threads.parallel_for(supports.clouds(), 1, [&](Chunk chunk) {
      Cloud& cloud = clouds_[chunk.index];
      cloud.supports = cloud_of(supports, chunk.index);
      if (radius > 0) {
        cloud.grid.emplace(work, cloud.supports, bounds_of(work, cloud.supports.points), radius, min_turn);
      } else {
        cloud.forest.emplace(work, cloud.supports);
      }
    });
  }

  void find_neighbors(const Batch& queries, float radius, RowOrder order, View<int32_t> table) override {
    search(queries, radius, {RowKind::capped, order, table});
  }

  void count_neighbors(const Batch& queries, float radius, View<int32_t> counts) override {
    search(queries, radius, {.kind = RowKind::count, .out = counts});
  }

  void list_neighbors(const Batch& queries, float radius, RowOrder order, const Array<int64_t>& offsets,
                      View<int32_t> indices) override {
    search(queries, radius, {RowKind::ragged, order, indices, offsets.data()});
  }

  void find_nearest(const Batch& queries, RowOrder order, View<int32_t> table) override {
    work_.threads.parallel_for(queries.clouds(), 1, [&](Chunk chunk) {
      Cloud& cloud = clouds_[chunk.index];
      if (!cloud.forest) cloud.forest.emplace(work_, cloud.supports);
      search_nearest(work_, cloud_of(queries, chunk.index), cloud.supports, &*cloud.forest, order, table);
    });
  }

 private:
  struct Cloud {
    PointSet supports;
    std::optional<SupportGrid> grid;
    std::optional<Forest> forest;
  };

  void search(const Batch& queries, float radius, const Rows& rows) const {
    work_.threads.parallel_for(queries.clouds(), 1, [&](Chunk chunk) {
      const Cloud& cloud = clouds_[chunk.index];
      const PointSet all = cloud_of(queries, chunk.index);
      const int64_t turn = std::max(min_turn, cloud.supports.size());
      for (int64_t first = 0; cloud.grid && first < all.size(); first += turn) {
        search_radius(work_, all.slice(first, std::min(all.size(), first + turn)), *cloud.grid, radius, rows);
      }
    });
  }

  const Workspace& work_;
  std::vector<Cloud> clouds_;
};

}  // namespace

std::shared_ptr<PointIndex> CpuSearch::index_points(const IndexPointsArgs& args) {
  return std::make_shared<CpuIndex>(work_, args.supports, args.radius);
}

}  // namespace kpconv::cpu
