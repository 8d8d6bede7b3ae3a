#include "net/import/zip_archive.hpp"

#include <zip.h>

#include "core/fail.hpp"

namespace kpconv {

ZipArchive::ZipArchive(std::string_view bytes) : archive_(nullptr, zip_discard) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  if (source != nullptr) archive_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive_ == nullptr) {
    zip_source_free(source);
    fail(ErrorCode::invalid_file, "its zip archive is cut short or damaged ({})", reason);
  }
}

std::optional<std::string> ZipArchive::locate(const std::string& file_name) const {
  const zip_int64_t index = zip_name_locate(archive_.get(), file_name.c_str(), ZIP_FL_NODIR);
  const char* name = index < 0 ? nullptr : zip_get_name(archive_.get(), index, 0);
  if (name == nullptr) return std::nullopt;
  return name;
}

uint64_t ZipArchive::size(const std::string& name) const {
  zip_stat_t status;
  if (zip_stat(archive_.get(), name.c_str(), 0, &status) != 0) {
    fail(ErrorCode::invalid_file, "its zip archive has no entry {}", name);
  }
  // Other methods may take as much memory as the entry asks for.
  if (status.comp_method != ZIP_CM_STORE && status.comp_method != ZIP_CM_DEFLATE) {
    fail(ErrorCode::unsupported, "its entry {} is compressed by method {}, and only deflate is supported",
         name, status.comp_method);
  }
  return status.size;
}

std::string ZipArchive::read(const std::string& name) const {
  const uint64_t expected = size(name);
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> entry(zip_fopen(archive_.get(), name.c_str(), 0),
                                                                zip_fclose);
  if (entry == nullptr) {
    fail(ErrorCode::invalid_file, "its entry {} cannot be read ({})", name, zip_strerror(archive_.get()));
  }
  std::string content(expected, '\0');
  char past_end = 0;
  // The checksum is compared only by a read that finds the end. PyTorch may leave it at 0.
  zip_stat_t status;
  const bool has_checksum = zip_stat(archive_.get(), name.c_str(), 0, &status) == 0 && status.crc != 0;
  if (zip_fread(entry.get(), content.data(), expected) != static_cast<zip_int64_t>(expected) ||
      (has_checksum && zip_fread(entry.get(), &past_end, 1) != 0)) {
    fail(ErrorCode::invalid_file, "its entry {} is damaged ({})", name, zip_file_strerror(entry.get()));
  }
  return content;
}

}  // namespace kpconv
