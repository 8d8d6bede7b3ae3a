#include "net/import/settings/training_folder.hpp"

#include <algorithm>
#include <charconv>
#include <functional>
#include <vector>

#include "core/fail.hpp"
#include "core/system.hpp"

namespace kpconv {
namespace {

namespace fs = std::filesystem;

bool present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

/// The number in "chkp_0450.tar" or Open3D-ML's "ckpt_00450.pth", or -1 for any other name.
int epoch_of(std::string_view name) {
  const bool open3d = name.starts_with("ckpt_");
  if (!open3d && !name.starts_with("chkp_")) return -1;
  int epoch = -1;
  const char* const last = name.data() + name.size();
  const char* const rest = std::from_chars(name.data() + name.find('_') + 1, last, epoch).ptr;
  return std::string_view(rest, last) == (open3d ? ".pth" : ".tar") ? epoch : -1;
}

bool is_snapshot_file(const fs::path& path) {
  const std::string extension = path.extension().string();
  return path.filename().string().starts_with("snap-") &&
         (extension == ".meta" || extension == ".index" || extension.starts_with(".data-"));
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code ignored;
  return fs::is_directory(folder, ignored) ? list_folder(folder) : std::vector<fs::path>();
}

}  // namespace

bool is_yaml(const fs::path& path) { return path.extension() == ".yml" || path.extension() == ".yaml"; }

fs::path find_settings(const fs::path& path) {
  std::error_code ignored;
  std::vector<fs::path> folders = {path};
  if (!fs::is_directory(path, ignored)) folders = {path.parent_path(), path.parent_path() / ".."};
  for (const fs::path& folder : folders) {
    for (const char* name : {"parameters.txt", "parameters.json"}) {
      if (present(folder / name)) return folder / name;
    }
  }
  for (const fs::path& folder : folders) {
    if (present(folder / "config.py")) return folder / "config.py";
    std::vector<fs::path> files = files_in(folder / ".");
    std::erase_if(files, std::not_fn(is_yaml));
    if (files.size() == 1) return files[0].lexically_normal();
    require(files.empty(),
            "there are several YAML files beside {}; name its own, as with 'kpconv import --config'",
            path.string());
  }
  fail(ErrorCode::invalid_file,
       "found no parameters.txt or parameters.json for {}, nor a config.py or a YAML file; name its "
       "settings, as "
       "with 'kpconv import --config'. For GeoTransformer and Predator, name the checkpoint itself",
       path.string());
}

std::string read_settings_text(const fs::path& path) {
  constexpr uint64_t largest_file = uint64_t{4} << 20;
  const InputFile input(path);
  if (input.size() > largest_file) {
    fail(ErrorCode::invalid_file, "{} has {} bytes, and settings may have {}", path.string(), input.size(),
         largest_file);
  }
  const std::vector<std::byte> bytes = input.read(0, input.size());
  std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_file, "{} is not a text file of settings; if it is UTF-16, save it as UTF-8",
         path.string());
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return std::string(text);
}

fs::path latest_checkpoint(const fs::path& folder) {
  for (const char* name : {"checkpoints/current_chkp.tar", "model/model_best.pth", "model/model_last.pth"}) {
    if (present(folder / name)) return folder / name;
  }
  fs::path latest;
  for (const char* place : {"checkpoints", "checkpoint", "."}) {
    for (const fs::path& file : files_in(folder / place)) {
      if (epoch_of(file.filename().string()) > epoch_of(latest.filename().string())) latest = file;
    }
    if (!latest.empty()) break;
  }
  if (latest.empty()) {
    fail(ErrorCode::invalid_file,
         "{} has no checkpoints/current_chkp.tar and no checkpoints/chkp_NNNN.tar, nor a "
         "checkpoint/ckpt_NNNNN.pth or a model/model_last.pth",
         folder.string());
  }
  return latest;
}

void refuse_tensorflow_snapshot(const fs::path& path) {
  const auto holds_one = [](const fs::path& folder) {
    return std::ranges::any_of(files_in(folder), is_snapshot_file);
  };
  // TensorFlow names a snapshot by the stem of its files. A folder that was converted has both kinds.
  if (is_snapshot_file(path) || (!present(path) && present(path.string() + ".index")) ||
      (!present(path / "checkpoints") && (holds_one(path) || holds_one(path / "snapshots")))) {
    refuse_tensorflow(path);
  }
}

void refuse_tensorflow(const fs::path& path) {
  fail(ErrorCode::unsupported,
       "{} is from the TensorFlow KPConv, whose snapshots are not supported; checkpoints of KPConv-PyTorch, "
       "its forks and KPConvX are",
       path.string());
}

}  // namespace kpconv
