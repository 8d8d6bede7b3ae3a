#include <random>

#include "io/fixtures.hpp"
#include "io/las/chunk_table.hpp"

namespace kpconv::test {

using std::uint32_t, std::uint64_t;

namespace {

/// Points on a jittered line, with true bounds in the header.
std::string sound_laz(Files& files, int point_format, int count) {
  LasFile las{.minor_version = 4, .point_format = point_format, .extra_bytes = 1, .scale = 1};
  las.add_random(count);
  for (int i = 0; i < count; ++i) put(las.records[i], 0, i * 10 + i * i % 7, i * i % 101, i * i % 13);
  std::string bytes = las.bytes();
  put(bytes, 179, count * 10.0, 0.0, 100.0, 0.0, 12.0, 0.0);
  return files.written(files.read("sound.las", bytes), "sound.laz");
}

std::size_t first_chunk(const std::string& laz) { return number_at<uint32_t>(laz, 96) + 8; }

}  // namespace

#if !KPCONV_HAS_LAZ
TEST_CASE_METHOD(Files, "a build without LAZ says how to add it") {
  check_unwritable(cloud_of({1, 2, 3}), "out.laz", {"no LAZ", "LASzip"});
  std::string bytes = LasFile().bytes();
  bytes[104] = '\x80';
  check_refused("in.laz", bytes, {"no LAZ", "LASzip"}, ErrorCode::unsupported);
}
#endif

TEST_CASE_METHOD(Files, "LAS comes back from LAZ byte for byte") {
  need_laz();
  for (const int format : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}) {
    for (const int count : {0, 1, 300}) {
      INFO("point format " << format << ", " << count << " points");
      LasFile las{.minor_version = 4, .point_format = format, .extra_bytes = count % 7, .padding = "??"};
      las.vlrs = {vlr("unknown", 1, "kept")};
      las.evlrs = {evlr("unknown", 2, "kept too")};
      las.add_random(count);
      const Cloud compressed = through(read(las), "out.laz");
      CHECK(compressed.format() == "LAZ 1.4, point format " + std::to_string(format));
      CHECK((written(compressed, "back.las") == las.bytes()));
    }
  }
}

TEST_CASE_METHOD(Files, "LAZ of several chunks is the same on any number of threads") {
  need_laz();
  LasFile las{.minor_version = 4, .point_format = GENERATE(1, 6)};
  las.add_random(100001);
  Files serial(1);
  const std::string laz = written(read(las), "out.laz");
  CHECK((serial.written(serial.read(las), "out.laz") == laz));
  CHECK((written(read("in.laz", laz), "back.las") == las.bytes()));
}

TEST_CASE_METHOD(Files, "LAZ from a writer that could not seek has its table's position at the end") {
  need_laz();
  const std::string laz = sound_laz(*this, 1, 50);
  std::string streamed = laz + laz.substr(first_chunk(laz) - 8, 8);
  put(streamed, first_chunk(laz) - 8, std::int64_t{-1});
  CHECK(written(read("in.laz", streamed), "out.laz") == laz);
}

TEST_CASE("a chunk table gives back sizes of any width, and takes exactly its own bytes") {
  std::mt19937 random(3);
  std::vector<uint32_t> sizes{0, 0x80000000, 0, 1, 1, ~0U};
  // Long enough for the odds to be halved.
  while (sizes.size() < 100000)
    sizes.push_back(sizes.back() + (random() >> (sizes.size() % 2 ? 31 : random() % 32)));
  const io::Bytes table = io::encode_chunk_table(sizes);
  io::ByteSpan coded = io::ByteSpan(table).subspan(8);
  io::ByteSpan cut = coded.first(coded.size() - 1);
  CHECK_FALSE(io::decode_chunk_table(cut, sizes.size(), false).has_value());
  const auto decoded =
      io::decode_chunk_table(coded, sizes.size(), false).value_or(std::vector<io::ChunkSize>());
  CHECK(std::ranges::equal(decoded, sizes, {}, &io::ChunkSize::bytes));
  CHECK(coded.empty());
}

TEST_CASE_METHOD(Files, "LAZ that is cut anywhere is refused") {
  need_laz();
  const std::string whole = sound_laz(*this, GENERATE(3, 8), 5);
  for (std::size_t size = 4; size < whole.size(); ++size)
    check_refused("in.laz", whole.substr(0, size), {"cut short"});
}

TEST_CASE_METHOD(Files, "a LAZ header that miscounts its points") {
  need_laz();
  std::string layered = sound_laz(*this, 6, 9);
  put(layered, 247, uint64_t{10});
  check_refused("in.laz", layered, {"says 10 points", "hold 9"});
  std::string pointwise = sound_laz(*this, 1, 9);
  for (const uint32_t count : {8U, 10U, 4000000000U}) {
    put(pointwise, 107, count);
    check_refused("in.laz", pointwise, {"damaged", std::to_string(count) + " points"});
  }
}

TEST_CASE_METHOD(Files, "a LAZ header that leaves out whole chunks is refused") {
  need_laz();
  std::string layered, pointwise;
  for (const int format : {1, 6}) {
    LasFile las{.minor_version = 4, .point_format = format};
    las.add_random(100001);
    (format == 6 ? layered : pointwise) = written(read(las), "sound.laz");
  }
  for (const uint32_t count : {0U, 50000U, 100000U}) {
    put(layered, 247, uint64_t{count});
    check_refused("in.laz", layered, {"says " + std::to_string(count) + " points", "hold 100001"});
    put(pointwise, 107, count);
    put(pointwise, 247, uint64_t{count});
    check_refused("in.laz", pointwise, {"says " + std::to_string(count) + " points", "hold more"});
  }
}

TEST_CASE_METHOD(Files, "damage to the coordinates in LAZ is noticed") {
  need_laz();
  std::string laz = sound_laz(*this, GENERATE(1, 6), 2000);
  laz.replace(first_chunk(laz) + 300, 8, "scrawled");
  check_refused("in.laz", laz, {"damaged"});
}

TEST_CASE_METHOD(Files, "LAZ layers that lie about their size are refused") {
  need_laz();
  const std::string sound = sound_laz(*this, 6, 100);
  const std::size_t sizes = first_chunk(sound) + 31 + 4;
  for (std::size_t layer = 0; layer < 10; ++layer) {
    for (const uint32_t size : {0U, 1U, ~0U}) {
      std::string laz = sound;
      put(laz, sizes + 4 * layer, size);
      check_refused("in.laz", laz, {"damaged"});
    }
  }
  std::string laz = sound;
  put(laz, sizes + 40, ~0U);
  check_refused("in.laz", laz, {"damaged"});
}

TEST_CASE_METHOD(Files, "a LAZ chunk that claims far more points than its layers hold is refused") {
  need_laz();
  std::string laz = sound_laz(*this, 8, 200);
  put(laz, 247, uint64_t{40000});
  put(laz, first_chunk(laz) + 39, uint32_t{40000});
  check_refused("in.laz", laz, {"damaged"});
}

// Under a memory checker this shows that the decoder stays inside its buffers.
TEST_CASE_METHOD(Files, "LAZ with any damage gives its points or an error") {
  need_laz();
  const std::string sound = sound_laz(*this, GENERATE(3, 5, 8, 10), 200);
  std::minstd_rand random(2);
  int refused = 0;
  for (int trial = 0; trial < 150; ++trial) {
    std::string laz = sound;
    laz[first_chunk(sound) + random() % (sound.size() - first_chunk(sound))] ^=
        static_cast<char>(1 + random() % 255);
    std::int64_t size = 200;
    try {
      size = read("in.laz", laz).size();
    } catch (const Error& error) {
      CHECK(error.code() == ErrorCode::invalid_file);
      ++refused;
    }
    CHECK(size == 200);
  }
  CHECK(refused > 0);
}

}  // namespace kpconv::test
