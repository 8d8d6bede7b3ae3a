#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "cuda/device_code.hpp"

namespace kpconv::cuda {

cudaError_t sort_pairs(Workspace& workspace, SortBuffers<std::uint32_t>& keys,
                       SortBuffers<std::int32_t>& values, int count, int bits, cudaStream_t stream) {
  cub::DoubleBuffer<std::uint32_t> key_buffers(keys.sides[0], keys.sides[1]);
  cub::DoubleBuffer<std::int32_t> value_buffers(values.sides[0], values.sides[1]);
  const cudaError_t status = cub::DeviceRadixSort::SortPairs(workspace.data, workspace.bytes, key_buffers,
                                                             value_buffers, count, 0, bits, stream);
  keys.side = key_buffers.selector;
  values.side = value_buffers.selector;
  return status;
}

cudaError_t exclusive_sum(Workspace& workspace, std::int32_t* values, int count, cudaStream_t stream) {
  return cub::DeviceScan::ExclusiveSum(workspace.data, workspace.bytes, values, values, count, stream);
}

}  // namespace kpconv::cuda
