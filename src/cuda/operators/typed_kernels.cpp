#include "cuda/operators/typed_kernels.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "core/fail.hpp"

namespace kpconv::cuda {
namespace {

enum class Layer { convolution, linear };
enum class Bits { any, sixteen, thirty_two };
constexpr int64_t any = INT64_MAX;

struct TileRule {
  int architecture;
  Layer layer;
  Bits bits;
  int64_t max_inputs, max_outputs, max_rows;
  std::string_view shape;
};

constexpr TileRule tile_table[] = {
#include "cuda/operators/tile_table.inc"
};

}  // namespace

void override_operators(gpu::GpuBackend& backend, Device& device, const Kernels& kernels,
                        const ContextOptions& options) {
  const auto typed = std::make_shared<TypedKernels>(backend, device, kernels, options);
  backend.typed = typed;
  override_geometry(typed);
  override_layers(typed);
  override_rows(typed);
}

TypedKernels::TypedKernels(gpu::GpuBackend& owner, Device& target, const Kernels& compiled,
                           ContextOptions chosen)
    : backend(owner), device(target), kernels(compiled), options(std::move(chosen)) {
  card = device.card;
}

bool TypedKernels::supports(ElementType type) {
  std::optional<bool>& trusted = trusted_[static_cast<size_t>(type)];
  if (trusted) return *trusted;
  if (card.architecture < 80 || (type != ElementType::float32 && !supports(ElementType::float32)))
    return trusted.emplace(false);
  // The check runs them through their operators.
  trusted = true;
  const TileShape* const forced = forced_shape;
  std::string wrong;
  try {
    wrong = find_wrong_kernel(*this, type);
  } catch (...) {
    trusted.reset();
    forced_shape = forced;
    throw;
  }
  forced_shape = forced;
  trusted = wrong.empty();
  if (!wrong.empty() && options.on_warning) {
    options.on_warning(
        fmt::format("CUDA's own kernel for {} differs from the portable one on this GPU, so the slower "
                    "portable kernels are "
                    "used; please report this with the GPU's name and the driver's version",
                    wrong));
  }
  return wrong.empty();
}

bool TypedKernels::takes(Features input, FeaturesOut out, Features residual, bool long_work) {
  const auto is_wide = [](auto view) { return view.type == ElementType::float32; };
  const bool portable = is_wide(input) && is_wide(out) && is_wide(residual) && out.status == nullptr;
  return !(portable && long_work && device.has_watchdog) && supports(input.type);
}

void TypedKernels::push(const Launch& launch) {
  if (recording_ == nullptr) return device.push(launch);
  recording_->launches.push_back(launch);
}

const TileShape& TypedKernels::shape_for(Storage type, int64_t rows, int64_t inputs, int64_t outputs,
                                         int table_width) const {
  const int channels = table_width == 0 ? 0 : kernels.convolution_chunk(static_cast<int>(inputs));
  const auto suits = [&](const TileShape& shape) {
    return shape.channels == channels && shape.fits(card, type, table_width);
  };
  if (forced_shape != nullptr && suits(*forced_shape)) return *forced_shape;
  const std::span shapes(kernels.shapes, kernels.shape_count);
  for (const TileRule& rule : tile_table) {
    if (rule.architecture > card.architecture || (rule.layer == Layer::linear) != (table_width == 0) ||
        rule.bits == (type == Storage::float32 ? Bits::sixteen : Bits::thirty_two) ||
        inputs > rule.max_inputs || outputs > rule.max_outputs || rows > rule.max_rows)
      continue;
    const auto named = std::ranges::find(shapes, rule.shape, &TileShape::name);
    if (named != shapes.end() && suits(*named)) return *named;
  }
  const auto smallest = std::ranges::find_if(shapes, suits);
  if (smallest == shapes.end())
    fail(ErrorCode::unsupported, "this GPU has too little shared memory for a table of {} columns",
         table_width);
  return *smallest;
}

}  // namespace kpconv::cuda
