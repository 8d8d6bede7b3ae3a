// The back end's lifetime, and its transfers.

#include "gpu/gpu_backend.hpp"

#include <utility>

#include "core/views.hpp"
#include "gpu/operators/indexing.hpp"
#include "gpu/operators/layers.hpp"
#include "gpu/operators/operators.hpp"
#include "gpu/operators/pooling.hpp"
#include "gpu/operators/sampling.hpp"
#include "gpu/operators/search.hpp"

namespace kpconv::gpu {
namespace {

bool is_dense(View<const std::byte> view) { return view.rows == 1 || view.stride == view.cols; }

}  // namespace

GpuBackend::GpuBackend(std::unique_ptr<Runtime> runtime, const ContextOptions& options)
    : runtime_(std::move(runtime)), allocator_(runtime_->memory()) {
  sampling = std::make_shared<GpuSampling>(*this, *runtime_);
  search = std::make_shared<GpuSearch>(*this, *runtime_);
  norms = make_norms(*this, *runtime_);
  pooling = std::make_shared<GpuPooling>(*this, *runtime_);
  indexing = std::make_shared<GpuIndexing>(*this, *runtime_);
  training = make_training(*this, *runtime_);
  const auto layers = std::make_shared<GpuLayers>(*this, *runtime_, options);
  convolution = layers;
  gemm = layers;
  runtime_->override_operators(*this, options);
}

GpuBackend::~GpuBackend() {
  // A forked child must not call the driver, which could wait for ever on a thread that is gone.
  if (since_opened_.forked()) std::ignore = runtime_.release();
}

// Drivers move narrow rows one by one, so only dense blocks cross the bus.
void GpuBackend::copy(View<const std::byte> from, View<std::byte> to) {
  const int64_t bytes = from.rows * from.cols;
  if (bytes == 0) return;
  if (from.memory == to.memory) {
    return from.memory == Memory::host ? copy_on_host(from, to) : copy_on_device(from, to);
  }
  if (is_dense(from) && is_dense(to)) {
    if (from.memory == Memory::host) return runtime_->write(from.data, bytes, to.data);
    return runtime_->read(from.data, bytes, to.data);
  }

  const auto stage = [&](View<const std::byte> side, Array<std::byte>& on_device) {
    if (side.memory == Memory::device) return (on_device = allocate<std::byte>(side.rows, side.cols)).view();
    staged_rows_.resize(bytes);
    return view_of(staged_rows_, side.cols);
  };
  Array<std::byte> on_device;
  const View<std::byte> dense = stage(is_dense(from) ? to : from, on_device);
  copy(from, dense);
  copy(dense, to);
}

void GpuBackend::copy_on_device(View<const std::byte> from, View<std::byte> to) {
  const int64_t bytes = from.rows * from.cols;
  if (from.data == to.data && from.stride == to.stride) return;
  if (is_dense(from) && is_dense(to)) return runtime_->copy(from.data, bytes, to.data);
  runtime_->launch(Kernel::copy_rows, covering(bytes), Arguments(from, from.rows, from.cols, to));
}

}  // namespace kpconv::gpu
