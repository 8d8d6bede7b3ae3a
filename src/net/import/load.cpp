#include <kpconv/model.hpp>

#include "core/fail.hpp"
#include "core/reading.hpp"
#include "core/system.hpp"
#include "net/file/model_file.hpp"
#include "net/file/safetensors.hpp"
#include "net/graph/validation.hpp"
#include "net/import/import.hpp"

namespace kpconv {
namespace {

namespace fs = std::filesystem;

Network read_network(const fs::path& path, const ModelOptions& options) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored) || !looks_like_safetensors(InputFile(path))) {
    return completed(import_network(path, options), path);
  }
  refuse_backbone_options(path, options);
  require(options.config.empty(), "{} is a model file, which has its own settings", path.string());
  return read_model_file(path);
}

template <class T>
void replace(std::vector<T>& own, const std::vector<T>& given, size_t needed, const char* what) {
  if (given.empty()) return;
  require(given.size() == needed, "this model needs {} {}, and {} were given", needed, what, given.size());
  own = given;
}

}  // namespace

Model Model::load() {
  // Both places are relative to the library, so that an installation can be moved.
  const fs::path installed = (library_folder() / KPCONV_INSTALLED_MODEL).lexically_normal();
  for (const fs::path& place : {installed, library_folder() / KPCONV_BUILT_MODEL}) {
    std::error_code ignored;
    if (fs::exists(place, ignored)) return load(place);
  }
  fail(ErrorCode::io, "the bundled model is missing from {}; install kpconv again, or name a model",
       installed.string());
}

Model Model::load(const fs::path& path, const ModelOptions& options) {
  auto network = std::make_shared<Network>(while_reading(path, [&] { return read_network(path, options); }));
  ModelInfo& info = network->info;
  replace(info.neighbor_limits, options.neighbor_limits, network->cells.size(), "neighbour limits");
  const std::vector<ClassInfo> own_classes = info.classes;
  replace(info.classes, options.classes, own_classes.size(), "class codes");
  // A logit means the same under another code.
  for (size_t i = 0; i < own_classes.size(); ++i) {
    if (info.classes[i].name.empty()) info.classes[i].name = own_classes[i].name;
  }
  replace(info.features, options.features, info.features.size(), "input features");
  complete_network(*network);
  return make_model(std::move(network));
}

void Model::save(const fs::path& path) const { write_model_file(*network_, path); }

}  // namespace kpconv
