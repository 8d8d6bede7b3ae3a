#include "gpu/operators/pooling.hpp"

#include <algorithm>

#include "gpu/operators/kernel_arguments.hpp"

namespace kpconv::gpu {

void GpuPooling::pool_cells(const PoolCellsArgs& args) {
  launch(Kernel::pool_cells,
         covering_float4s(args.out.values,
                          divide_up(args.cells.members.size(), std::max<int64_t>(args.cells.count, 1))),
         table_arguments(args.cells), row_count(args.out.values), int{args.reduction == Reduction::max},
         int{args.reduction == Reduction::mean}, args.features, layer_size(args.out.values.cols),
         target_arguments(args.out));
}

template <class Table>
Array<int32_t> GpuPooling::find_winners(const Table& table, int64_t rows, Padding padding,
                                        Features features) {
  auto winners = allocate<int32_t>(rows, round_up(features.cols, 4));
  launch(Kernel::find_winners, covering(winners.size()), table_arguments(table), static_cast<int>(rows),
         int{padding == Padding::zero}, features, row_count(features), layer_size(features.cols), winners);
  return winners;
}

void GpuPooling::pool_cells_backward(const PoolCellsBackwardArgs& args) {
  Array<int32_t> winners;
  if (args.reduction == Reduction::max)
    winners = find_winners(args.cells, args.cells.count, Padding::ignored, args.features);
  launch(Kernel::pool_cells_backward, covering_float4s(args.out.values), args.cell_of_rows,
         static_cast<int>(args.cells.count), winners,
         args.reduction == Reduction::mean ? args.cells.starts.data() : nullptr, args.gradient,
         row_count(args.out.values), layer_size(args.out.values.cols), target_arguments(args.out));
}

void GpuPooling::max_pool_backward(const MaxPoolBackwardArgs& args) {
  launch(Kernel::max_pool_backward,
         covering_float4s(args.out.values, readers_of_support(args.table, args.features.rows)),
         table_arguments(args.readers),
         find_winners(args.table, args.table.rows, args.padding, args.features), args.gradient,
         row_count(args.out.values), layer_size(args.out.values.cols), target_arguments(args.out));
}

void GpuPooling::global_average_backward(const GlobalAverageBackwardArgs& args) {
  const auto& out = args.out;
  const DeviceBatch batch = upload_starts({out.values.floats(), args.starts});
  launch(Kernel::global_average_backward, covering_float4s(out.values), batch.starts, batch.clouds,
         args.gradient, row_count(out.values), layer_size(out.values.cols), target_arguments(out));
}

void GpuPooling::max_pool(const MaxPoolArgs& args) {
  launch(Kernel::max_pool, covering_float4s(args.out, args.table.cols), args.features,
         row_count(args.features), layer_size(args.features.cols), args.table, row_count(args.out),
         args.table.cols, int{args.padding == Padding::zero}, args.out);
}

void GpuPooling::global_average(const GlobalAverageArgs& args) {
  const DeviceBatch batch = upload_starts({args.features.floats(), args.starts});
  launch(Kernel::global_average, {batch.clouds * divide_up(args.features.cols, average_columns)},
         batch.arguments(), args.features.cols, args.out);
}

}  // namespace kpconv::gpu
