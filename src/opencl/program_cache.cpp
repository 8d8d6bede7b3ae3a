// A file holds the key, the binary's digest and the binary. Drivers may crash on a damaged binary.

#include "opencl/program_cache.hpp"

#include <cstdlib>
#include <span>

#include "core/fail.hpp"
#include "core/system.hpp"

namespace kpconv::opencl {
namespace {

constexpr size_t digest_length = 16;
constexpr uint64_t max_file_bytes = uint64_t{1} << 30;

std::string digest(std::string_view bytes) {
  return fmt::format("{:0{}x}", std::hash<std::string_view>()(bytes), digest_length);
}

/// Empty unless it is absolute, as the XDG specification asks.
std::filesystem::path folder_in(const char* variable) {
  const char* value = std::getenv(variable);
  const std::filesystem::path folder = value == nullptr ? "" : value;
  return folder.is_absolute() ? folder : "";
}

std::filesystem::path cache_folder() {
  if (auto folder = folder_in("XDG_CACHE_HOME"); !folder.empty()) return folder;
  const auto home = folder_in("HOME");
  return home.empty() ? home : home / ".cache";
}

}  // namespace

CacheEntry::CacheEntry(std::string key) : key_(std::move(key)), path_(cache_folder()) {
  if (!path_.empty()) path_ = path_ / "kpconv" / fmt::format("opencl-{}.bin", digest(key_));
}

std::string CacheEntry::load() const {
  try {
    const InputFile file(path_);
    const size_t header = key_.size() + digest_length;
    if (file.size() <= header || file.size() > max_file_bytes) return {};
    std::string content(file.size(), '\0');
    file.read(0, std::as_writable_bytes(std::span(content)));
    const std::string binary = content.substr(header);
    return content.starts_with(key_ + digest(binary)) ? binary : "";
  } catch (const Error&) {
    return {};
  }
}

void CacheEntry::store(const std::function<std::string()>& make_binary) const {
  if (path_.empty()) return;
  std::error_code ignored;
  std::filesystem::create_directories(path_.parent_path(), ignored);
  try {
    OutputFile file(path_);
    const std::string binary = make_binary();
    if (binary.empty()) return;
    const std::string content = key_ + digest(binary) + binary;
    file.write(std::as_bytes(std::span(content)));
    file.commit();
  } catch (const Error&) {
    return;
  }
}

}  // namespace kpconv::opencl
