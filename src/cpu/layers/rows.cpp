/// The operators that only compare, copy or average rows.

#include <algorithm>
#include <cmath>

#include "cpu/convolution/feature_kernels.hpp"
#include "cpu/cpu_backend.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {
namespace {

int64_t grain_for(int64_t elements_per_row) {
  return divide_up(8 * tuning::light_grain, std::max<int64_t>(elements_per_row, 8));
}

}  // namespace

int64_t CpuBackend::find_bad_row(View<const int32_t> table, int64_t support_count) {
  const int64_t grain = grain_for(table.cols);
  auto found = work_.allocate<int64_t>(divide_up(table.rows, grain));
  work_.threads.parallel_for(table.rows, grain, [&](Chunk chunk) {
    const int64_t row = work_.features.find_bad_row(rows_of(table, chunk.begin, chunk.end), support_count);
    found(chunk.index) = row < 0 ? -1 : chunk.begin + row;
  });
  const int64_t* first = std::ranges::find_if(found, [](int64_t row) { return row >= 0; });
  return first == found.end() ? -1 : *first;
}

void CpuBackend::max_pool(View<const float> features, View<const int32_t> table, Padding padding,
                          View<float> out) {
  auto neighbors = work_.allocate<int32_t>(work_.threads.count(), table.cols + 2 * vector_slack);
  work_.threads.parallel_for(out.rows, grain_for(out.cols * table.cols / 4), [&](Chunk chunk) {
    work_.features.max_pool(features, rows_of(table, chunk.begin, chunk.end), padding,
                            &neighbors(chunk.worker), rows_of(out, chunk.begin, chunk.end));
  });
}

void CpuBackend::gather_rows(View<const float> features, View<const int32_t> rows, int64_t first_column,
                             View<float> out) {
  work_.threads.parallel_for(out.rows, grain_for(features.cols), [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const int64_t source = rows.present() ? rows(row) : row;
      if (source >= 0 && source < features.rows) {
        std::copy_n(features.row(source), features.cols, out.row(row) + first_column);
      } else {
        std::fill_n(out.row(row) + first_column, features.cols, 0.0F);
      }
    }
  });
}

void CpuBackend::global_average(View<const float> features, CloudStarts starts, View<float> out) {
  // Fixed blocks of rows are summed apart and then joined, so that the order does not depend on the threads.
  const int64_t grain = grain_for(features.cols);
  work_.threads.parallel_for(out.rows, 1, [&](Chunk cloud) {
    const View<const float> own = rows_of(features, starts[cloud.begin], starts[cloud.end]);
    auto sums = work_.allocate<double>(divide_up(own.rows, grain), own.cols);
    work_.threads.parallel_for(own.rows, grain, [&](Chunk chunk) {
      double* sum = &sums(chunk.index);
      std::fill_n(sum, own.cols, 0.0);
      for (int64_t row = chunk.begin; row < chunk.end; ++row) {
        for (int64_t c = 0; c < own.cols; ++c) sum[c] += own(row, c);
      }
    });
    for (int64_t c = 0; c < own.cols; ++c) {
      double total = 0;
      for (int64_t block = 0; block < sums.rows(); ++block) total += sums(block, c);
      out(cloud.index, c) = static_cast<float>(total / static_cast<double>(std::max<int64_t>(own.rows, 1)));
    }
  });
}

void CpuBackend::argmax(View<const float> values, View<int32_t> out) {
  work_.threads.parallel_for(values.rows, grain_for(values.cols), [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const float* first = values.row(row);
      const float* last = first + values.cols;
      const bool finite = std::all_of(first, last, [](float value) { return std::isfinite(value); });
      out(row) = finite ? static_cast<int32_t>(std::max_element(first, last) - first) : -1;
    }
  });
}

}  // namespace kpconv::cpu
