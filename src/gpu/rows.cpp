#include <limits>

#include "core/views.hpp"
#include "gpu/gpu_backend.hpp"
#include "gpu/kernel_arguments.hpp"

namespace kpconv::gpu {

int64_t GpuBackend::find_bad_row(View<const int32_t> table, int64_t support_count) {
  if (table.rows == 0 || table.cols == 0) return -1;
  const int32_t none = std::numeric_limits<int32_t>::max();
  const Array<int32_t> first_bad_row = upload(*this, View<const int32_t>(&none, 1, 1));
  launch(Kernel::find_bad_row, covering(table.rows * table.cols), table, row_count(table), table.cols,
         static_cast<int>(support_count), first_bad_row);
  const int32_t row = read_back(first_bad_row)[0];
  return row == none ? -1 : row;
}

void GpuBackend::max_pool(View<const float> features, View<const int32_t> table, Padding padding,
                          View<float> out) {
  launch(Kernel::max_pool, covering_float4s(out, table.cols), features, row_count(features),
         layer_size(features.cols), table, row_count(out), table.cols, int{padding == Padding::zero}, out);
}

void GpuBackend::gather_rows(View<const float> features, View<const int32_t> rows, int64_t first_column,
                             View<float> out) {
  launch(Kernel::gather_rows, covering(out.rows * divide_up(features.cols, 4)), features, row_count(features),
         layer_size(features.cols), rows, row_count(out), first_column, out);
}

void GpuBackend::global_average(View<const float> features, CloudStarts starts, View<float> out) {
  const DeviceBatch batch = upload_starts({features, starts});
  launch(Kernel::global_average, {batch.clouds * divide_up(features.cols, average_columns)},
         batch.arguments(), features.cols, out);
}

void GpuBackend::argmax(View<const float> values, View<int32_t> out) {
  launch(Kernel::argmax, covering(values.rows), values, row_count(values), static_cast<int>(values.cols),
         out);
}

}  // namespace kpconv::gpu
