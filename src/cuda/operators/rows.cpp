// Pooling, gathering, and the check of a table.

#include <atomic>

#include "cuda/operators/arguments.hpp"
#include "cuda/operators/typed_kernels.hpp"
#include "gpu/operators/indexing.hpp"
#include "gpu/operators/pooling.hpp"

namespace kpconv::cuda {
namespace {

class CudaPooling final : public gpu::GpuPooling {
 public:
  explicit CudaPooling(std::shared_ptr<TypedKernels> typed)
      : GpuPooling(typed->backend, typed->backend.runtime()), typed_(std::move(typed)) {}

  void max_pool(const MaxPoolArgs& args) override {
    if (!typed_->takes(args.features, args.out)) return GpuPooling::max_pool(args);
    typed_->kernels.max_pool(*typed_, {matrix_of(args.features), table_of(args.table),
                                       args.padding == Padding::zero, output_of(args.out)});
  }

 private:
  std::shared_ptr<TypedKernels> typed_;
};

class CudaIndexing final : public gpu::GpuIndexing {
 public:
  explicit CudaIndexing(std::shared_ptr<TypedKernels> typed)
      : GpuIndexing(typed->backend, typed->backend.runtime()), typed_(std::move(typed)) {}

  void gather_rows(const GatherRowsArgs& args) override {
    if (!typed_->takes(args.features, args.out)) return GpuIndexing::gather_rows(args);
    if (args.out.rows == 0) return;
    FeaturesOut columns = args.out;
    columns.data = args.out.bytes().data + args.first_column * size_of(columns.type);
    columns.cols = args.features.cols;
    typed_->kernels.gather_rows(*typed_,
                                {matrix_of(args.features), table_of(args.rows), false, output_of(columns)});
  }

  int64_t find_bad_row(const TableArgs& args) override {
    if (!args.may_defer || !typed_->options.defer_table_checks) return GpuIndexing::find_bad_row(args);
    report_bad_table();
    complaint_ = typed_->device.host_word();
    typed_->kernels.check_table(*typed_, {table_of(args.table), row_count(args.table),
                                          static_cast<int>(args.support_count), complaint_});
    return -1;
  }

  void report_bad_table() override {
    if (complaint_ == nullptr || std::atomic_ref(*complaint_).load() == 0) return;
    const unsigned long long found = std::atomic_ref(*complaint_).exchange(0);
    fail(ErrorCode::invalid_argument,
         "an earlier call's neighbour table or inverse has the index {}, out of range from -1 to {}; that "
         "call took "
         "it for padding",
         static_cast<int32_t>(found), static_cast<int64_t>(found >> 32) - 2);
  }

 private:
  std::shared_ptr<TypedKernels> typed_;
  unsigned long long* complaint_ = nullptr;
};

}  // namespace

void override_rows(const std::shared_ptr<TypedKernels>& typed) {
  typed->backend.pooling = std::make_shared<CudaPooling>(typed);
  typed->backend.indexing = std::make_shared<CudaIndexing>(typed);
}

}  // namespace kpconv::cuda
