#include "core/system.hpp"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <memory>
#include <set>
#include <system_error>

#include "core/fail.hpp"

namespace kpconv {
namespace {

std::atomic<int> fork_count{0};

std::string errno_text() { return std::generic_category().message(errno); }

/// Throws `io` with the reason in `errno`, after `what` and the path.
[[noreturn]] void fail_to_write(const char* what, const std::filesystem::path& path) {
  const int number = errno;
  const std::string message =
      fmt::format("{} {}: {}", what, path.string(), std::generic_category().message(number));
  if (number == ENOSPC || number == EDQUOT) throw DiskFull(message);
  throw Error(ErrorCode::io, message);
}

/// Returns false, with the reason in `errno`, if it could not.
bool write_all(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t done = write(descriptor, bytes.data(), bytes.size());
    if (done < 0 && errno != EINTR) return false;
    if (done > 0) bytes = bytes.subspan(done);
  }
  return true;
}

bool read_all(int descriptor, std::uint64_t offset, std::span<std::byte> to) {
  for (size_t filled = 0; filled < to.size();) {
    const ssize_t done =
        pread(descriptor, to.data() + filled, to.size() - filled, static_cast<off_t>(offset + filled));
    if (done == 0) errno = ENODATA;
    if (done <= 0 && errno != EINTR) return false;
    if (done > 0) filled += done;
  }
  return true;
}

/// The same for each attempt at one target, so that the next finds it. Writers that meet take later turns.
std::filesystem::path temporary_for(const std::filesystem::path& target, size_t turn) {
  const size_t number = std::hash<std::string>()(target.filename()) + turn;
  return target.parent_path() / fmt::format(".kpconv-{:016x}.part", number);
}

bool is_temporary(const std::filesystem::path& path) {
  return path.extension() == ".part" && path.filename().native().starts_with(".kpconv-");
}

/// A writer locks its temporary file, and locks end with their process.
void remove_if_abandoned(const std::filesystem::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return;
  struct stat opened {};
  struct stat named {};
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 && fstat(descriptor, &opened) == 0 &&
      lstat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino)
    unlink(path.c_str());
  close(descriptor);
}

constexpr const char* signature_name = "user.kpconv";
thread_local const detail::Signing* innermost_signing = nullptr;

/// With the name, since a file that was renamed is one that someone means to keep.
std::string signature(const std::string& command, const std::filesystem::path& target,
                      const struct stat& status) {
  return fmt::format("{} {:x} {} {}.{}", command, std::hash<std::string>()(target.filename()), status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

/// Empty if the path cannot be resolved.
std::filesystem::path target_of(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
}

}  // namespace

detail::Signing::Signing(std::string command, const std::vector<std::filesystem::path>& outputs)
    : command_(std::move(command)), outer_(innermost_signing) {
  for (const std::filesystem::path& output : outputs) targets_.insert(target_of(output));
  innermost_signing = this;
}

detail::Signing::~Signing() { innermost_signing = outer_; }

void detail::Signing::sign(int descriptor, const std::filesystem::path& target) {
  const Signing* signing = innermost_signing;
  while (signing != nullptr && !signing->targets_.contains(target_of(target))) signing = signing->outer_;
  struct stat status {};
  if (signing == nullptr || fstat(descriptor, &status) != 0) return;
  const std::string text = signature(signing->command_, target, status);
  fsetxattr(descriptor, signature_name, text.data(), text.size(), 0);
}

bool is_signed(const std::filesystem::path& path) {
  return getxattr(path.c_str(), signature_name, nullptr, 0) > 0;
}

bool is_replaceable(const std::filesystem::path& path, const std::string& command) {
  struct stat status {};
  // What is no regular file is refused with its own reason.
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return true;
  std::array<char, 256> text{};
  return getxattr(path.c_str(), signature_name, text.data(), text.size() - 1) > 0 &&
         text.data() == signature(command, target_of(path), status);
}

ForkWatch::ForkWatch() : forks_at_start_(fork_count) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++fork_count; });
}

bool ForkWatch::forked() const { return fork_count != forks_at_start_; }

SharedLibrary::SharedLibrary(const char* name) : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) error_ = dlerror();
}

void* SharedLibrary::symbol(const char* name) const { return loaded() ? dlsym(handle_, name) : nullptr; }

std::filesystem::path library_folder() {
  Dl_info info{};
  if (dladdr(&fork_count, &info) == 0) return {};
  std::error_code ignored;
  return std::filesystem::weakly_canonical(info.dli_fname, ignored).parent_path();
}

void* allocate_pages(std::size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return nullptr;
  prefer_large_pages(pages, bytes);
  return pages;
}

void prefer_large_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, 1, block, bytes) != nullptr) madvise(block, bytes, MADV_HUGEPAGE);
#endif
}

void release_pages(void* pages, std::size_t bytes) { munmap(pages, bytes); }

std::string file_identity(const std::filesystem::path& path) {
  std::error_code error;
  const auto resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  const std::filesystem::path& best = error ? path : resolved;
  struct stat status {};
  if (stat(best.c_str(), &status) != 0) return best.string();
  return fmt::format("{}:{}", status.st_dev, status.st_ino);
}

std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.c_str()), closedir);
  std::vector<std::filesystem::path> paths;
  while (entries != nullptr) {
    errno = 0;
    const dirent* const entry = readdir(entries.get());
    if (entry == nullptr && errno == 0) return paths;
    if (entry == nullptr) break;
    if (const std::string_view name = entry->d_name; name != "." && name != "..")
      paths.push_back(folder / name);
  }
  const std::string reason = errno_text();
  fail(ErrorCode::io, "cannot read the folder {}: {}", folder.string(), reason);
}

// O_NONBLOCK, so that a pipe with no writer is refused and does not hang.
InputFile::InputFile(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail(ErrorCode::io, "cannot open {}: {}", path_.string(), errno_text());
  struct stat status {};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    fail(ErrorCode::io, "cannot open {}: it is {}", path_.string(),
         S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  size_ = static_cast<std::uint64_t>(status.st_size);
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::require_range(std::uint64_t offset, std::uint64_t bytes) const {
  if (offset > size_ || bytes > size_ - offset) {
    fail(ErrorCode::invalid_file, "{} is cut short: it has {} bytes, and {} more are needed from byte {}",
         path_.string(), size_, bytes, offset);
  }
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> to) const {
  require_range(offset, to.size());
  if (read_all(descriptor_, offset, to)) return;
  if (errno == ENODATA) fail(ErrorCode::io, "{} shrank while it was read", path_.string());
  const std::string reason = errno_text();
  fail(ErrorCode::io, "cannot read {}: {}", path_.string(), reason);
}

std::vector<std::byte> InputFile::read(std::uint64_t offset, std::uint64_t bytes) const {
  require_range(offset, bytes);
  std::vector<std::byte> content(bytes);
  read(offset, content);
  return content;
}

OutputFile::OutputFile(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  target_ = std::filesystem::weakly_canonical(path_, error);
  if (error) fail(ErrorCode::io, "cannot write {}: {}", path_.string(), error.message());
  struct stat replaced {};
  const bool replaces = stat(target_.c_str(), &replaced) == 0;
  if (replaces && !S_ISREG(replaced.st_mode)) {
    fail(ErrorCode::io, "cannot write {}: it is {}", path_.string(),
         S_ISDIR(replaced.st_mode) ? "a folder" : "not a regular file");
  }
  // Renaming needs no right to the file itself.
  if (replaces && (replaced.st_mode & 0222) == 0)
    fail(ErrorCode::io, "cannot write {}: it is read-only", path_.string());
  for (size_t turn = 0; !claim(temporary_for(target_, turn));) ++turn;
  if (replaces) fchmod(descriptor_, replaced.st_mode & 0777);
}

/// False if another writer has the name.
bool OutputFile::claim(std::filesystem::path temporary) {
  remove_if_abandoned(temporary);
  descriptor_ = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0 && errno == EEXIST) return false;
  if (descriptor_ < 0) fail_with_errno();
  // Until it is locked, another writer may take it for abandoned.
  struct stat status {};
  if ((flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
      (fstat(descriptor_, &status) == 0 && status.st_nlink == 0)) {
    close(std::exchange(descriptor_, -1));
    return false;
  }
  // A copy could throw, and leave the file behind.
  temporary_ = std::move(temporary);
  return true;
}

OutputFile::~OutputFile() {
  if (!temporary_.empty() && !since_opened_.forked()) unlink(temporary_.c_str());
  if (descriptor_ >= 0) close(descriptor_);
}

void OutputFile::fail_with_errno() const { fail_to_write("cannot write", path_); }

void OutputFile::write(std::span<const std::byte> bytes) {
  if (!write_all(descriptor_, bytes)) fail_with_errno();
}

void OutputFile::overwrite(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0) fail_with_errno();
  write(bytes);
  if (lseek(descriptor_, 0, SEEK_END) < 0) fail_with_errno();
}

void OutputFile::commit() {
  if (fsync(descriptor_) != 0) fail_with_errno();
  detail::Signing::sign(descriptor_, target_);
  // Closing gives up the lock, so it comes last.
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno();
  temporary_.clear();
  close(std::exchange(descriptor_, -1));
}

void remove_leftovers(const std::vector<std::filesystem::path>& outputs) {
  namespace fs = std::filesystem;
  std::error_code error;
  std::set<fs::path> folders;
  for (const fs::path& output : outputs) {
    const fs::path target = target_of(output);
    if (target.empty()) continue;
    remove_if_abandoned(temporary_for(target, 0));
    folders.insert(target.parent_path());
  }
  const auto yesterday = fs::file_time_type::clock::now() - std::chrono::days(1);
  for (const fs::path& folder : folders) {
    try {
      for (const fs::path& path : list_folder(folder)) {
        if (is_temporary(path) && fs::last_write_time(path, error) < yesterday && !error)
          remove_if_abandoned(path);
      }
    } catch (const Error&) {
      // A folder may be absent as yet, or take files without showing them.
      continue;
    }
  }
}

// It has a name for a moment. Whoever removes that name does it no harm, so it needs no lock.
ScratchFile::ScratchFile(std::filesystem::path folder) : folder_(std::move(folder)) {
  for (size_t turn = 0; descriptor_ < 0; ++turn) {
    const std::filesystem::path name = temporary_for(folder_ / "", turn);
    unlink(name.c_str());
    descriptor_ = open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor_ < 0 && errno != EEXIST) fail_with_errno();
    unlink(name.c_str());
  }
}

ScratchFile::~ScratchFile() { close(descriptor_); }

void ScratchFile::fail_with_errno() const { fail_to_write("cannot keep a scratch file in", folder_); }

void ScratchFile::write(std::uint64_t offset, std::span<const std::byte> bytes) {
  if (lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) < 0 || !write_all(descriptor_, bytes))
    fail_with_errno();
  size_ = std::max(size_, offset + bytes.size());
}

void ScratchFile::read(std::uint64_t offset, std::span<std::byte> to) const {
  if (!read_all(descriptor_, offset, to)) fail_with_errno();
}

}  // namespace kpconv
