#include "net/import/import.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "net/import/checkpoint.hpp"
#include "net/import/geotransformer.hpp"
#include "net/import/kpconv_pytorch.hpp"
#include "net/import/kpnext.hpp"
#include "net/import/predator.hpp"
#include "net/import/settings/forks.hpp"
#include "net/import/settings/training_folder.hpp"

namespace kpconv {
namespace {

namespace fs = std::filesystem;

/// DataParallel and torch.compile each put a word before every name.
Tensors unwrap(Tensors tensors, std::string_view wrapper) {
  if (!std::ranges::all_of(tensors, [&](const auto& entry) { return entry.first.starts_with(wrapper); })) {
    return tensors;
  }
  Tensors unwrapped;
  for (auto& [name, tensor] : tensors) unwrapped[name.substr(wrapper.size())] = std::move(tensor);
  return unwrapped;
}

void refuse_lfs_pointer(const InputFile& file) {
  constexpr std::string_view start = "version https://git-lfs";
  if (file.size() < start.size() ||
      !std::ranges::equal(file.read(0, start.size()), std::as_bytes(std::span(start))))
    return;
  fail(ErrorCode::invalid_file,
       "{} is a Git LFS pointer, not the file itself; fetch that with 'git lfs pull'", file.path().string());
}

Tensors read_layers(const fs::path& checkpoint) {
  refuse_lfs_pointer(InputFile(checkpoint));
  return unwrap(unwrap(unwrap(read_checkpoint(checkpoint), "module."), "_orig_mod."), "module.");
}

}  // namespace

Network import_network(const fs::path& path, const ModelOptions& options) {
  refuse_tensorflow_snapshot(path);
  std::error_code ignored;
  const bool folder = fs::is_directory(path, ignored);
  Tensors tensors;
  if (!folder) {
    refuse_lfs_pointer(InputFile(path));
    if (!looks_like_checkpoint(InputFile(path))) {
      fail(ErrorCode::invalid_file, "{} is not a model file, a training folder or a PyTorch checkpoint",
           path.string());
    }
    tensors = read_layers(path);
    if (has_geotransformer_backbone(tensors)) return import_geotransformer(std::move(tensors), path, options);
    if (is_predator(tensors)) return import_predator(std::move(tensors), path, options);
  }

  // A folder's settings are read first, so that what is not supported is said even without a checkpoint.
  const fs::path settings = options.config.empty() ? find_settings(path) : options.config;
  refuse_backbone_options(path, options);
  const auto import = [&](const auto& parameters, const auto& build) {
    // Pointcept's segmentor holds the network as its backbone.
    Tensors layers = unwrap(folder ? read_layers(latest_checkpoint(path)) : std::move(tensors), "backbone.");
    // The loss is a module of the network, so its class weights are saved too.
    layers.erase("criterion.weight");
    return build(parameters, std::move(layers), path, options);
  };
  if (settings.extension() == ".json") return import(read_kpnext_parameters(settings), import_kpnext);
  if (settings.extension() == ".py") return import(read_pointcept_config(settings), import_kpnext);
  return import(is_yaml(settings) ? read_open3d_config(settings) : read_parameters(settings),
                import_kpconv_pytorch);
}

void refuse_backbone_options(const fs::path& path, const ModelOptions& options) {
  require(
      options.cell == 0 && options.groups == 0 && options.conv_radius == 0,
      "{} records its own cell, groups and radius; only a GeoTransformer or Predator checkpoint takes them",
      path.string());
}

}  // namespace kpconv
