#include "net/import/training_folder.hpp"

#include <charconv>

#include "core/fail.hpp"
#include "core/system.hpp"
#include "net/import/checkpoint.hpp"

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

fs::path latest_checkpoint(const fs::path& folder) {
  if (present(folder / "current_chkp.tar")) return folder / "current_chkp.tar";
  fs::path latest;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (epoch_of(entry->path().filename().string()) > epoch_of(latest.filename().string())) latest = *entry;
  }
  return latest;
}

fs::path find_parameters(const fs::path& path, std::initializer_list<fs::path> folders) {
  for (const fs::path& folder : folders) {
    if (present(folder / "parameters.txt")) return folder / "parameters.txt";
    if (present(folder / "parameters.json")) {
      fail(ErrorCode::unsupported, "{} has a parameters.json: KPConvD and KPConvX networks are not supported",
           path.string());
    }
  }
  fail(ErrorCode::invalid_file,
       "found no parameters.txt for {}; a training folder has that file and a folder 'checkpoints'",
       path.string());
}

}  // namespace

TrainingFiles find_training_files(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) {
    return {find_parameters(path, {path}), latest_checkpoint(path / "checkpoints")};
  }
  if (!looks_like_checkpoint(InputFile(path))) {
    fail(ErrorCode::invalid_file, "{} is not a model file, a training folder or a PyTorch checkpoint",
         path.string());
  }
  return {find_parameters(path, {path.parent_path(), path.parent_path() / ".."}), path};
}

}  // namespace kpconv
