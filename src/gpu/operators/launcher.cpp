#include "gpu/operators/launcher.hpp"

#include "core/views.hpp"

namespace kpconv::gpu {

DeviceBatch Launcher::upload_starts(const Batch& batch) {
  DeviceBatch uploaded{.points = batch.points, .clouds = static_cast<int>(batch.clouds())};
  if (uploaded.clouds > 1) {
    staged_integers_.assign(batch.starts.begin(), batch.starts.end());
    uploaded.starts = upload(backend_, view_of(staged_integers_));
  }
  return uploaded;
}

std::span<const int32_t> Launcher::read_back(const Array<int32_t>& values) {
  staged_integers_.resize(values.size());
  runtime_.read(values.data(), values.size() * sizeof(int32_t), staged_integers_.data());
  return staged_integers_;
}

void Launcher::add_partials(const Array<float>& partials, int64_t parts, View<float> out) {
  const int64_t vecs = out.rows * divide_up(out.cols, 4);
  const int across = vecs < partial_float4s ? 1 : partial_float4s;
  launch(Kernel::add_partials, {divide_up(vecs, across)}, partials, layer_size(parts), across, row_count(out),
         layer_size(out.cols), out);
}

}  // namespace kpconv::gpu
