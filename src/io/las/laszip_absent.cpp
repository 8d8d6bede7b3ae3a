/// Stands in for laszip.cpp in a build without LASzip.

#include <stdexcept>

#include "io/las/laszip.hpp"

namespace kpconv::io {
namespace {

[[noreturn]] void unreachable() { throw std::logic_error("LAZ was used without require_laszip"); }

}  // namespace

void require_laszip(std::string_view action, const std::filesystem::path& path) {
  fail(ErrorCode::unsupported,
       "cannot {} {}: this build has no LAZ. Use LAS, or install LASzip 3.4 (conda-forge has it) and build "
       "again with -DCMAKE_PREFIX_PATH=<its prefix>",
       action, path.string());
}

std::optional<uint64_t> decompress_records(const LasHeader&, ByteSpan, std::span<std::byte>, bool) {
  unreachable();
}
Bytes compress_records(const LasHeader&, ByteSpan) { unreachable(); }

}  // namespace kpconv::io
