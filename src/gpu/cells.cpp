// The reverse of a table, pooling over cells, and the gradients of all pooling.

#include <algorithm>

#include "gpu/gpu_backend.hpp"
#include "gpu/kernel_arguments.hpp"

namespace kpconv::gpu {

// The sort is stable, so each support's rows stay ascending.
Cells GpuBackend::reverse_table(View<const int32_t> table, int64_t support_count) {
  const int entries = static_cast<int>(table.rows * table.cols);
  const int supports = static_cast<int>(support_count);
  Cells cells{.count = support_count,
              .members = allocate<int32_t>(entries),
              .starts = allocate<int32_t>(support_count + 1)};
  auto keys = allocate<uint32_t>(entries);
  launch(Kernel::entry_keys, covering(entries), table_arguments(table), entries, supports, keys,
         cells.members);
  if (entries > 0 && supports > 0) {
    runtime_->sort_pairs(keys, cells.members, bits_for(supports));
  }
  launch(Kernel::find_key_starts, covering(support_count + 1), keys, entries, supports, cells.starts);
  return cells;
}

void GpuBackend::pool_cells(const Cells& cells, Reduction reduction, View<const float> features, Target out) {
  launch(Kernel::pool_cells,
         covering_float4s(out.values, divide_up(cells.members.size(), std::max<int64_t>(cells.count, 1))),
         table_arguments(cells), row_count(out.values), int{reduction == Reduction::max},
         int{reduction == Reduction::mean}, features, layer_size(out.values.cols), target_arguments(out));
}

template <class Table>
Array<int32_t> GpuBackend::find_winners(const Table& table, int64_t rows, Padding padding,
                                        View<const float> features) {
  auto winners = allocate<int32_t>(rows, round_up(features.cols, 4));
  launch(Kernel::find_winners, covering(winners.size()), table_arguments(table), static_cast<int>(rows),
         int{padding == Padding::zero}, features, row_count(features), layer_size(features.cols), winners);
  return winners;
}

void GpuBackend::pool_cells_backward(const Cells& cells, View<const int32_t> cell_of_rows,
                                     Reduction reduction, View<const float> features,
                                     View<const float> gradient, Target out) {
  Array<int32_t> winners;
  if (reduction == Reduction::max) winners = find_winners(cells, cells.count, Padding::ignored, features);
  launch(Kernel::pool_cells_backward, covering_float4s(out.values), cell_of_rows,
         static_cast<int>(cells.count), winners, reduction == Reduction::mean ? cells.starts.data() : nullptr,
         gradient, row_count(out.values), layer_size(out.values.cols), target_arguments(out));
}

void GpuBackend::max_pool_backward(View<const float> features, View<const int32_t> table,
                                   const Cells& readers, Padding padding, View<const float> gradient,
                                   Target out) {
  launch(Kernel::max_pool_backward, covering_float4s(out.values, readers_of_support(table, features.rows)),
         table_arguments(readers), find_winners(table, table.rows, padding, features), gradient,
         row_count(out.values), layer_size(out.values.cols), target_arguments(out));
}

void GpuBackend::global_average_backward(View<const float> gradient, CloudStarts starts, Target out) {
  const DeviceBatch batch = upload_starts({out.values, starts});
  launch(Kernel::global_average_backward, covering_float4s(out.values), batch.starts, batch.clouds, gradient,
         row_count(out.values), layer_size(out.values.cols), target_arguments(out));
}

void GpuBackend::copy_columns(View<const float> from, int64_t first_column, Target out) {
  launch(Kernel::copy_columns, covering_float4s(out.values), from, first_column, row_count(out.values),
         layer_size(out.values.cols), target_arguments(out));
}

}  // namespace kpconv::gpu
