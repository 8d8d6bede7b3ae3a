#pragma once

/// Every call to the operating system.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <vector>

#include <kpconv/error.hpp>

namespace kpconv {

/// Tells whether this process is a forked child of the one that made the watch.
class ForkWatch {
 public:
  ForkWatch();
  bool forked() const;

 private:
  int forks_at_start_;
};

/// A shared library opened at run time. It stays loaded, because drivers leave threads behind.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name);
  bool loaded() const { return handle_ != nullptr; }
  /// Why it did not load.
  const std::string& error() const { return error_; }
  /// Null if there is no such symbol.
  void* symbol(const char* name) const;

 private:
  void* handle_;
  std::string error_;
};

/// The folder of the binary that holds this library.
std::filesystem::path library_folder();

/// Page-aligned memory, on huge pages where the system offers them. Null if there is none.
void* allocate_pages(std::size_t bytes);
void release_pages(void* pages, std::size_t bytes);

/// Asks for large pages inside a block, which take far fewer faults to fill.
void prefer_large_pages(void* block, std::size_t bytes);

/// Equal for two paths to one file, whether it exists or not.
std::string file_identity(const std::filesystem::path& path);

/// The paths of what a folder holds, in no order. Throws `io` with the system's reason. GCC's
/// `directory_iterator` would abort if memory ran out.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder);

/// A regular file, open for reading. Threads may share it.
class InputFile {
 public:
  /// Throws `io` with the system's reason.
  explicit InputFile(std::filesystem::path path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::filesystem::path& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  /// Throws `invalid_file` if the file ends first.
  void read(std::uint64_t offset, std::span<std::byte> to) const;
  std::vector<std::byte> read(std::uint64_t offset, std::uint64_t bytes) const;

 private:
  void require_range(std::uint64_t offset, std::uint64_t bytes) const;

  std::filesystem::path path_;
  int descriptor_;
  std::uint64_t size_ = 0;
};

/// The `io` error of a write that found no room, which the next write would meet too.
class DiskFull : public Error {
 public:
  explicit DiskFull(const std::string& message) : Error(ErrorCode::io, message) {}
};

namespace detail {

/// While it lives, the `outputs` that this thread commits get an extended attribute that names `command` and
/// holds their name, size and time. It appears with the file, so no kill can part the two. A file system
/// without such attributes leaves them unsigned.
class Signing {
 public:
  Signing(std::string command, const std::vector<std::filesystem::path>& outputs);
  Signing(const Signing&) = delete;
  Signing& operator=(const Signing&) = delete;
  ~Signing();

  static void sign(int descriptor, const std::filesystem::path& target);

 private:
  std::string command_;
  std::set<std::filesystem::path> targets_;
  const Signing* outer_;
};

}  // namespace detail

/// Whether any command has signed it, whatever has happened to it since.
bool is_signed(const std::filesystem::path& path);

/// Whether it is absent or empty, or still as `command` signed it.
bool is_replaceable(const std::filesystem::path& path, const std::string& command);

/// A file that appears under its name, whole, at `commit`, and otherwise not at all. A link is followed.
/// What a killed process left of it is removed by the next attempt.
class OutputFile {
 public:
  /// Throws `io` with the system's reason.
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::span<const std::byte> bytes);
  /// Replaces bytes that were written before.
  void overwrite(std::uint64_t offset, std::span<const std::byte> bytes);
  void commit();

 private:
  [[noreturn]] void fail_with_errno() const;
  bool claim(std::filesystem::path temporary);

  std::filesystem::path path_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  ForkWatch since_opened_;  ///< A forked child must leave its parent's file alone.
};

/// Removes what killed processes left of these outputs, and what they left of others in the same folders over
/// a day ago. A younger file may be another machine's, whose lock not every file system shows.
void remove_leftovers(const std::vector<std::filesystem::path>& outputs);

/// Room on disk that has no name, so that nothing is left of it when the process ends, however it ends.
/// Threads may read it together.
class ScratchFile {
 public:
  /// All methods throw `io` with the system's reason.
  explicit ScratchFile(std::filesystem::path folder);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  /// The end of what was written.
  std::uint64_t size() const { return size_; }
  void write(std::uint64_t offset, std::span<const std::byte> bytes);
  void read(std::uint64_t offset, std::span<std::byte> to) const;

 private:
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path folder_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

}  // namespace kpconv
