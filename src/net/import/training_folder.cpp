#include "net/import/training_folder.hpp"

#include <algorithm>
#include <charconv>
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

/// The number in "chkp_0450.tar", or -1 for any other name.
int epoch_of(std::string_view name) {
  constexpr std::string_view prefix = "chkp_";
  if (!name.starts_with(prefix)) return -1;
  int epoch = -1;
  const char* const last = name.data() + name.size();
  const char* const rest = std::from_chars(name.data() + prefix.size(), last, epoch).ptr;
  return std::string_view(rest, last) == ".tar" ? epoch : -1;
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

fs::path find_settings(const fs::path& path) {
  std::error_code ignored;
  std::vector<fs::path> folders = {path};
  if (!fs::is_directory(path, ignored)) folders = {path.parent_path(), path.parent_path() / ".."};
  for (const fs::path& folder : folders) {
    for (const char* name : {"parameters.txt", "parameters.json"}) {
      if (present(folder / name)) return folder / name;
    }
  }
  fail(ErrorCode::invalid_file,
       "found no parameters.txt or parameters.json for {}; a training folder has one of those and a folder "
       "'checkpoints'. For GeoTransformer, name the checkpoint itself",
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
  if (present(folder / "checkpoints/current_chkp.tar")) return folder / "checkpoints/current_chkp.tar";
  fs::path latest;
  for (const fs::path& file : files_in(folder / "checkpoints")) {
    if (epoch_of(file.filename().string()) > epoch_of(latest.filename().string())) latest = file;
  }
  if (latest.empty()) {
    fail(ErrorCode::invalid_file, "{} has no checkpoints/current_chkp.tar and no checkpoints/chkp_NNNN.tar",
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
       "KPConvX and GeoTransformer are",
       path.string());
}

}  // namespace kpconv
