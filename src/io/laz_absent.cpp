/// Stands in for laz.cpp in a build without laz-perf.

#include <stdexcept>

#include "io/laz.hpp"

namespace kpconv::io {
namespace {

[[noreturn]] void unreachable() { throw std::logic_error("LAZ was used without require_laz"); }

}  // namespace

void require_laz(std::string_view action, const std::filesystem::path& path, int, int64_t) {
  fail(ErrorCode::unsupported,
       "cannot {} {}: this build has no LAZ. Use LAS, or install laz-perf 3.4 (conda-forge has it) and build "
       "again with -DCMAKE_PREFIX_PATH=<its prefix>",
       action, path.string());
}

StoredPoints locate_chunks(const InputFile&, const LasHeader&, ByteSpan) { unreachable(); }
Vlr describe_compression(const LasHeader&, const Vlr*) { unreachable(); }
Bytes compress_records(const LasHeader&, ByteSpan) { unreachable(); }
Bytes chunk_table(const std::vector<uint32_t>&) { unreachable(); }

}  // namespace kpconv::io
