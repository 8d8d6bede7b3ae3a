/// The operators that only compare, copy or convert rows.

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/layers/operators.hpp"
#include "cpu/layers/reverse_table.hpp"
#include "cpu/layers/row_kernels.hpp"
#include "cpu/tuning.hpp"

namespace kpconv::cpu {

namespace {

using uint = uint32_t;
uint float_bits(float value) { return std::bit_cast<uint>(value); }
float bits_float(uint bits) { return std::bit_cast<float>(bits); }
#define FUNCTION inline
#include "core/float16.cl"
#undef FUNCTION

class CpuIndexing final : public IndexingOps {
 public:
  explicit CpuIndexing(const Workspace& work) : work_(work) {}

  int64_t find_bad_row(const TableArgs& args) override;
  Cells reverse_table(const TableArgs& args) override;
  void gather_rows(const GatherRowsArgs& args) override;
  void copy_columns(const CopyColumnsArgs& args) override;
  void convert(const ConvertArgs& args) override;
  void argmax(const ArgmaxArgs& args) override;

 private:
  const Workspace& work_;
};

int64_t CpuIndexing::find_bad_row(const TableArgs& args) {
  const int64_t grain = grain_for(args.table.cols);
  auto found = work_.allocate<int64_t>(divide_up(args.table.rows, grain));
  work_.threads.parallel_for(args.table.rows, grain, [&](Chunk chunk) {
    const int64_t row =
        work_.row_loops.find_bad_row(rows_of(args.table, chunk.begin, chunk.end), args.support_count);
    found(chunk.index) = row < 0 ? -1 : chunk.begin + row;
  });
  const int64_t* first = std::ranges::find_if(found, [](int64_t row) { return row >= 0; });
  return first == found.end() ? -1 : *first;
}

void CpuIndexing::gather_rows(const GatherRowsArgs& args) {
  const View<const float> features = args.features.floats();
  const View<float> out = args.out.floats();
  work_.threads.parallel_for(out.rows, grain_for(features.cols), [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const int64_t source = args.rows.present() ? args.rows(row) : row;
      if (source >= 0 && source < features.rows) {
        std::copy_n(features.row(source), features.cols, out.row(row) + args.first_column);
      } else {
        std::fill_n(out.row(row) + args.first_column, features.cols, 0.0F);
      }
    }
  });
}

void CpuIndexing::argmax(const ArgmaxArgs& args) {
  const View<const float> values = args.values.floats();
  work_.threads.parallel_for(values.rows, grain_for(values.cols), [&](Chunk chunk) {
    for (int64_t row = chunk.begin; row < chunk.end; ++row) {
      const float* first = values.row(row);
      const float* last = first + values.cols;
      const bool finite = std::all_of(first, last, [](float value) { return std::isfinite(value); });
      args.out(row) = finite ? static_cast<int32_t>(std::max_element(first, last) - first) : -1;
    }
  });
}

void CpuIndexing::copy_columns(const CopyColumnsArgs& args) {
  const View<const float> from = args.from.floats();
  const FloatTarget out = floats_of(args.out);
  work_.threads.parallel_for(from.rows, rows_per_chunk(out.values.cols), [&](Chunk chunk) {
    work_.row_loops.copy_rows(
        {&from(chunk.begin, args.first_column), chunk.end - chunk.begin, out.values.cols, from.stride},
        rows_of(out, chunk.begin, chunk.end));
  });
}

void CpuIndexing::convert(const ConvertArgs& args) {
  const auto run = [&]<class From, class To>(From, To, const auto& change) {
    work_.threads.parallel_for(args.from.rows, grain_for(args.from.cols), [&](Chunk chunk) {
      for (int64_t row = chunk.begin; row < chunk.end; ++row) {
        const From* first = static_cast<const From*>(args.from.data) + row * args.from.stride;
        std::transform(first, first + args.from.cols, static_cast<To*>(args.out.data) + row * args.out.stride,
                       [&](From value) { return static_cast<To>(change(value)); });
      }
    });
  };
  if (args.from.type == ElementType::float16)
    return run(uint16_t{}, float{}, [](uint x) { return widen_float16(x); });
  if (args.from.type == ElementType::bfloat16)
    return run(uint16_t{}, float{}, [](uint x) { return widen_bfloat16(x); });
  if (args.out.type == ElementType::float16)
    return run(float{}, uint16_t{}, [](float x) { return narrow_to_float16(x); });
  run(float{}, uint16_t{}, [](float x) { return narrow_to_bfloat16(x); });
}

Cells CpuIndexing::reverse_table(const TableArgs& args) {
  return cpu::reverse_table(work_, args.table, args.support_count);
}

}  // namespace

std::shared_ptr<IndexingOps> make_indexing(const Workspace& work) {
  return std::make_shared<CpuIndexing>(work);
}

}  // namespace kpconv::cpu
