// What src/cuda/kernels/all.cu compiles, with the model of ptx.cuh in include/.

#include <numeric>
#include <random>

#include "cuda/kernels/all.cuh"
#include "emulation/guarded_block.hpp"
#include "emulation/kernels.hpp"

namespace kpconv::emulation {

const cuda::Kernels& typed_kernels() { return cuda::all_kernels; }

void run_launch(const cuda::Launch& launch, const TensorCore& core) {
  static std::mt19937 random(1);
  std::vector<unsigned> blocks(launch.blocks);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::ranges::shuffle(blocks, random);
  const GuardedBlock shared(launch.shared_bytes);
  cuda::shared_words = static_cast<unsigned*>(shared.data());
  gridDim = {static_cast<unsigned>(launch.blocks), 1};
  blockDim = {static_cast<unsigned>(launch.threads), 1};
  const std::function<void()> call = [&] { launch.call_on_host(launch); };
  for (const unsigned block : blocks) {
    blockIdx.x = block;
    std::memset(shared.data(), 0xff, launch.shared_bytes);
    run_block(launch.threads, core, call, random() % 2 == 0);
  }
}

}  // namespace kpconv::emulation
