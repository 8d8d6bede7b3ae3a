#pragma once

/// What a back end implements: its memory, and each family of operators. An operator takes one struct.
///
/// Arguments are already checked, and live in the back end's own memory unless a comment says otherwise. Any
/// view may have a stride and any may have no rows. Row counts fit 31 bits, but their products with a width
/// need 64. A table entry outside `[0, N)` is padding, anywhere in its row. A gradient whose view is absent
/// is not wanted. Sums keep one order, whatever the threads.

#include <memory>
#include <vector>

#include <kpconv/array.hpp>
#include <kpconv/context.hpp>

#include "core/access.hpp"
#include "core/backend/convolution.hpp"
#include "core/backend/gemm.hpp"
#include "core/backend/indexing.hpp"
#include "core/backend/norms.hpp"
#include "core/backend/pooling.hpp"
#include "core/backend/sampling.hpp"
#include "core/backend/search.hpp"
#include "core/backend/training.hpp"
#include "core/backend/typed.hpp"
#include "core/threads.hpp"

namespace kpconv {

class Backend {
 public:
  virtual ~Backend() = default;

  /// Pooled memory that the operators can use. Its blocks may outlive the back end, and any thread may
  /// release one.
  virtual const std::shared_ptr<detail::Allocator>& allocator() = 0;
  Memory memory() { return allocator()->memory(); }

  template <class T>
  Array<T> allocate(int64_t rows, int64_t cols = 1) {
    return detail::Access::make<Array<T>>(allocator(), rows, cols);
  }

  /// Either side may be on the host, or both on the device. Host memory is done with when this returns.
  virtual void copy(View<const std::byte> from, View<std::byte> to) = 0;
  virtual void synchronize() = 0;

  std::shared_ptr<SamplingOps> sampling;
  std::shared_ptr<SearchOps> search;
  std::shared_ptr<ConvolutionOps> convolution;
  std::shared_ptr<GemmOps> gemm;
  std::shared_ptr<NormOps> norms;
  std::shared_ptr<PoolingOps> pooling;
  std::shared_ptr<IndexingOps> indexing;
  std::shared_ptr<TrainingOps> training;
  std::shared_ptr<TypedOps> typed;  ///< Null without typed kernels.

  bool has_typed_kernels(ElementType type) const { return typed && typed->supports(type); }
};

/// How the library finds a back end's devices and opens one.
struct Provider {
  const char* name;

  /// Never throws and is never empty: with no device, one unusable entry with the id "name" says why, and the
  /// CPU's has that id too. Otherwise entry i has the id "name:i".
  std::vector<DeviceInfo> (*list)();

  /// Opens entry `index` of the list, which was usable. Throws `device_unavailable` if it is not after all.
  std::unique_ptr<Backend> (*open)(int index, const ContextOptions& options, const Threads& threads);
};

Provider cpu_provider();
Provider cuda_provider();
Provider opencl_provider();

}  // namespace kpconv
