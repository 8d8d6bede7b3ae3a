#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "core/backend/backend.hpp"
#include "core/system.hpp"
#include "gpu/runtime.hpp"

namespace kpconv::gpu {

/// The back end that CUDA and OpenCL share, with the portable kernels.
class GpuBackend final : public Backend {
 public:
  explicit GpuBackend(std::unique_ptr<Runtime> runtime, const ContextOptions& options = {});
  ~GpuBackend() override;

  Runtime& runtime() { return *runtime_; }

  const std::shared_ptr<detail::Allocator>& allocator() override { return allocator_; }
  /// Later arrays come from `other`. Returns the allocator that it replaces.
  std::shared_ptr<detail::Allocator> exchange_allocator(std::shared_ptr<detail::Allocator> other) {
    return std::exchange(allocator_, std::move(other));
  }

  void copy(View<const std::byte> from, View<std::byte> to) override;
  void synchronize() override { runtime_->synchronize(); }

 private:
  void copy_on_device(View<const std::byte> from, View<std::byte> to);

  std::unique_ptr<Runtime> runtime_;
  std::shared_ptr<detail::Allocator> allocator_;
  ForkWatch since_opened_;
  std::vector<std::byte> staged_rows_;  ///< Kept between calls, so that a warm one allocates nothing.
};

}  // namespace kpconv::gpu
