// Subsampling and search.

#include "cuda/operators/arguments.hpp"
#include "cuda/operators/typed_kernels.hpp"
#include "gpu/operators/sampling.hpp"
#include "gpu/operators/search.hpp"

namespace kpconv::cuda {
namespace {

/// Cuts one allocation into arrays. `cut` is called twice, and the first time only measures.
class Carving {
 public:
  template <class Cut>
  Carving(Backend& backend, Array<std::byte>& memory, const Cut& cut) {
    cut(*this);
    if (memory.size() == 0) memory = backend.allocate<std::byte>(used_);
    start_ = memory.data();
    used_ = 0;
    cut(*this);
  }

  template <class T>
  void take(T*& array, int64_t count) {
    array = start_ == nullptr ? nullptr : reinterpret_cast<T*>(start_ + used_);
    used_ += round_up(count * static_cast<int64_t>(sizeof(T)), 256);
  }

 private:
  std::byte* start_ = nullptr;
  int64_t used_ = 0;
};

/// `outputs` has the parameters from `members` on.
Cells group(TypedKernels& typed, const Batch& batch, float inverse_cell, SubsampleParams outputs) {
  const int64_t count = batch.points.rows;
  Cells cells{.members = typed.backend.allocate<int32_t>(count),
              .starts = typed.backend.allocate<int32_t>(count + 1)};
  SubsampleParams p = outputs;
  p.points = points_of(batch.points, batch.live);
  p.inverse_cell = inverse_cell;
  p.members = cells.members.data();
  p.starts = cells.starts.data();
  Array<std::byte> scratch;
  const Carving carving(typed.backend, scratch, [&](Carving& room) {
    room.take(p.splitters, max_splitters);
    room.take(p.bucket_starts, max_splitters + 3);
    room.take(p.tile_cells, divide_up(count, cell_tile));
    for (int** each : {&p.buckets, &p.slots, &p.sorted_buckets}) room.take(*each, count);
    room.take(p.keys, count);
    room.take(p.kinds, count);
  });
  typed.kernels.group_cells(typed, p);
  return cells;
}

class CudaSampling final : public gpu::GpuSampling {
 public:
  explicit CudaSampling(std::shared_ptr<TypedKernels> typed)
      : GpuSampling(typed->backend, typed->backend.runtime()), typed_(std::move(typed)) {}

  Cells group_cells(const GroupCellsArgs& args) override {
    const int64_t rows = args.batch.points.rows;
    if (args.batch.clouds() != 1 || rows == 0 || rows > max_typed_scan_points ||
        !typed_->supports(ElementType::float32))
      return GpuSampling::group_cells(args);
    auto count = allocate<int32_t>(1);
    Cells cells = group(*typed_, args.batch, args.inverse_cell,
                        {.cell_count = count.data(), .cell_capacity = INT32_MAX});
    args.cell_starts[0] = 0;
    args.cell_starts[1] = cells.count = read_back(count)[0];
    return cells;
  }

  void cell_means(const CellMeansArgs& args) override {
    if (!typed_->supports(ElementType::float32)) return GpuSampling::cell_means(args);
    typed_->kernels.cell_means(*typed_, {args.cells.members.data(),
                                         args.cells.starts.data(),
                                         {static_cast<int>(args.cells.count)},
                                         matrix_of(args.values),
                                         matrix_of(args.out)});
  }

 private:
  std::shared_ptr<TypedKernels> typed_;
};

/// More might meet a watchdog in one launch.
constexpr int64_t max_watched_queries = int64_t{1} << 22;

/// A wider grid than this many radii has too many candidates to be worth sharing.
constexpr float max_grid_radii = 1.5F;

class CudaSearch final : public gpu::GpuSearch {
 public:
  explicit CudaSearch(std::shared_ptr<TypedKernels> typed)
      : GpuSearch(typed->backend, typed->backend.runtime()), typed_(std::move(typed)) {
    own_tree_search_ = [this](const gpu::TreeSearch& search) { return select_nearest(search); };
  }

  void find_neighbors(const FindNeighborsArgs& args) override {
    const auto& [queries, supports, radius] = args.search;
    const View<int32_t> table = args.table;
    if (table.rows == 0) return;
    if (!takes(table)) return GpuSearch::find_neighbors(args);

    KeptGrid own;
    KeptGrid& grid = args.grid != nullptr ? *args.grid : own;
    const bool is_new = grid.memory.size() == 0 || radius > grid.radius ||
                        max_grid_radii * radius < grid.radius || table.cols > grid.width;
    if (is_new) grid = {.radius = radius, .width = table.cols};
    const gpu::DeviceBatch of_queries = upload_starts(queries);
    const gpu::DeviceBatch of_supports = upload_starts(supports);
    // A cell is a little wider than the radius, since a distance may round down to within it.
    SearchParams p{.grid = {.supports = points_of(supports.points, supports.live),
                            .clouds = {of_supports.starts.data(), of_supports.clouds},
                            .inverse_cell = 1 / (grid.radius * 1.00001)},
                   .queries = points_of(queries.points, queries.live),
                   .clouds = {of_queries.starts.data(), of_queries.clouds},
                   .squared_radius = radius * radius,
                   .table = table.data,
                   .stride = table.stride,
                   .width = static_cast<int>(table.cols)};
    const int64_t count = supports.points.rows;
    const Carving carving(backend(), grid.memory, [&](Carving& room) {
      room.take(p.grid.buckets, grid_buckets(count));
      room.take(p.grid.cursor, 1);
      room.take(p.grid.slots, count);
      room.take(p.grid.entries, count);
    });
    if (is_new) {
      Array<int32_t> counts;
      p.grid.counts = typed_->grid_counts(count, counts);
      typed_->kernels.build_grid(*typed_, p.grid);
      if (supports.live.count == nullptr) typed_->kernels.drop_duplicates(*typed_, p);
    }
    typed_->kernels.search(*typed_, p);
  }

 private:
  bool takes(View<int32_t> table) {
    return table.cols <= max_search_width &&
           !(typed_->device.has_watchdog && table.rows > max_watched_queries) &&
           typed_->supports(ElementType::float32);
  }

  bool select_nearest(const gpu::TreeSearch& search) {
    static_assert(gpu::tree_leaf == tree_leaf_points);
    if (!takes(search.table)) return false;
    typed_->kernels.select_nearest(*typed_, {points_of(search.queries.points),
                                             {search.queries.starts.data(), search.queries.clouds},
                                             search.query_order,
                                             search.supports.starts.data(),
                                             row_count(search.supports.points),
                                             search.height,
                                             reinterpret_cast<const GridEntry*>(search.entries),
                                             reinterpret_cast<const GridEntry*>(search.boxes),
                                             search.limit,
                                             search.table.data,
                                             search.table.stride,
                                             static_cast<int>(search.table.cols)});
    return true;
  }

  std::shared_ptr<TypedKernels> typed_;
};

}  // namespace

void TypedKernels::subsample(const SubsampleArgs& args) {
  const Rows rows{row_count(args.out), args.count};
  const Cells cells = group(*this, args.batch, args.inverse_cell,
                            {.cell_of_points = args.cell_of_points,
                             .cell_count = args.count,
                             .cell_capacity = rows.capacity,
                             .status = args.status});
  kernels.cell_means(
      *this, {cells.members.data(), cells.starts.data(), rows, matrix_of(args.values), matrix_of(args.out)});
}

void override_geometry(const std::shared_ptr<TypedKernels>& typed) {
  typed->backend.sampling = std::make_shared<CudaSampling>(typed);
  typed->backend.search = std::make_shared<CudaSearch>(typed);
}

}  // namespace kpconv::cuda
