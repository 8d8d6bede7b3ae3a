#include "gpu/operators/indexing.hpp"

#include <limits>

#include "core/views.hpp"
#include "gpu/operators/kernel_arguments.hpp"

namespace kpconv::gpu {

int64_t GpuIndexing::find_bad_row(const TableArgs& args) {
  const auto& table = args.table;
  if (table.rows == 0 || table.cols == 0) return -1;
  const int32_t none = std::numeric_limits<int32_t>::max();
  const Array<int32_t> first_bad_row = upload(backend(), View<const int32_t>(&none, 1, 1));
  launch(Kernel::find_bad_row, covering(table.rows * table.cols), table, row_count(table), table.cols,
         static_cast<int>(args.support_count), first_bad_row);
  const int32_t row = read_back(first_bad_row)[0];
  return row == none ? -1 : row;
}

void GpuIndexing::gather_rows(const GatherRowsArgs& args) {
  launch(Kernel::gather_rows, covering(args.out.rows * divide_up(args.features.cols, 4)), args.features,
         row_count(args.features), layer_size(args.features.cols), args.rows, row_count(args.out),
         args.first_column, args.out);
}

void GpuIndexing::convert(const ConvertArgs& args) {
  const Features from = args.from;
  const FeaturesOut out = args.out;
  const bool is_bfloat = from.type == ElementType::bfloat16 || out.type == ElementType::bfloat16;
  launch(out.type == ElementType::float32 ? Kernel::widen_rows : Kernel::narrow_rows,
         covering(out.rows * out.cols), from.data, from.stride, out.rows, out.cols, int{is_bfloat}, out.data,
         out.stride);
}

void GpuIndexing::argmax(const ArgmaxArgs& args) {
  launch(Kernel::argmax, covering(args.values.rows), args.values, row_count(args.values),
         static_cast<int>(args.values.cols), args.out);
}

// The sort is stable, so each support's rows stay ascending.
Cells GpuIndexing::reverse_table(const TableArgs& args) {
  const int entries = static_cast<int>(args.table.rows * args.table.cols);
  const int supports = static_cast<int>(args.support_count);
  Cells cells{.count = args.support_count,
              .members = allocate<int32_t>(entries),
              .starts = allocate<int32_t>(args.support_count + 1)};
  auto keys = allocate<uint32_t>(entries);
  launch(Kernel::entry_keys, covering(entries), table_arguments(args.table), entries, supports, keys,
         cells.members);
  if (entries > 0 && supports > 0) {
    runtime().sort_pairs(keys, cells.members, bits_for(supports));
  }
  launch(Kernel::find_key_starts, covering(args.support_count + 1), keys, entries, supports, cells.starts);
  return cells;
}

void GpuIndexing::copy_columns(const CopyColumnsArgs& args) {
  launch(Kernel::copy_columns, covering_float4s(args.out.values), args.from, args.first_column,
         row_count(args.out.values), layer_size(args.out.values.cols), target_arguments(args.out));
}

}  // namespace kpconv::gpu
