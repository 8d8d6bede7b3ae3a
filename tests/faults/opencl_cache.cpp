// The cache of built programs. Each `Program` here stands for another run.

#include <cstdlib>
#include <future>
#include <vector>

#include <kpconv/context.hpp>

#include "faults/mock_opencl.hpp"
#include "opencl/program.hpp"
#include "opencl/program_cache.hpp"
#include "ops/selftest/selftest.hpp"
#include "support/catch.hpp"
#include "support/files.hpp"

namespace kpconv::test {
namespace {

namespace fs = std::filesystem;

struct Cache {
  Cache() { setenv("XDG_CACHE_HOME", folder.path().c_str(), 1); }

  /// Makes a program with a kernel of this name, and tells whether its source was compiled.
  bool compiles(const std::string& kernel = "one") const {
    const int before = gpu.source_builds;
    opencl::Program(gpu.handle, "__kernel void " + kernel + "(__global int* out) { *out = 1; }")
        .make_kernel(kernel.c_str());
    return gpu.source_builds > before;
  }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder / "kpconv"), {}}; }

  std::array<MockGpu, 2>& gpus = mock_gpus();
  MockGpu& gpu = gpus[0];
  TemporaryFolder folder;
};

}  // namespace

TEST_CASE_METHOD(Cache, "cache: a program is compiled once for each source and driver and device") {
  CHECK(compiles());
  CHECK_FALSE(compiles());
  CHECK(compiles("two"));
  gpu.texts[CL_DRIVER_VERSION] = "99.1";
  CHECK(compiles());
  gpu.texts[CL_DEVICE_NAME] = "Another";
  CHECK(compiles());
  gpu.texts.clear();
  CHECK_FALSE(compiles());
  CHECK(files().size() == 4);
}

TEST_CASE_METHOD(Cache, "cache: the library's kernels work when restored") {
  const Context first("opencl:0");
  // The counterpart of the first device has the same key.
  Context second("opencl:1");
  CHECK(gpus[0].source_builds == 1);
  CHECK(gpus[1].source_builds == 0);
  for (const SelfTestResult& result : core_selftest(second)) {
    CAPTURE(result.name, result.detail);
    CHECK(result.passed);
  }
}

TEST_CASE_METHOD(Cache, "cache: a damaged or refused binary is replaced") {
  compiles("two");
  const std::string of_another_source = read_file(files().at(0));
  fs::remove(files().at(0));
  compiles();
  const fs::path file = files().at(0);
  const std::string whole = read_file(file);
  std::string flipped = whole;
  flipped[whole.size() - 100] ^= 1;
  for (const std::string& damaged :
       {std::string(), whole.substr(0, 20), whole.substr(0, whole.size() - 1), flipped, of_another_source}) {
    write_file(file, damaged);
    CHECK(compiles());
    CHECK_FALSE(compiles());
  }

  int builds = 0;
  gpu.fault = [&](std::string_view call) {
    return call == "clBuildProgram" && builds++ == 0 ? CL_INVALID_BINARY : CL_SUCCESS;
  };
  CHECK(compiles());
}

TEST_CASE_METHOD(Cache, "cache: a folder that cannot be written only costs time") {
  compiles();
  const fs::path file = files().at(0);
  fs::remove(file);
  fs::create_directory(file);
  CHECK(compiles());
  CHECK(files().size() == 1);

  fs::remove_all(folder / "kpconv");
  write_file(folder / "kpconv", "someone's file");
  CHECK(compiles());
  CHECK(read_file(folder / "kpconv") == "someone's file");
}

TEST_CASE_METHOD(Cache, "cache: without an absolute XDG_CACHE_HOME it is in the home folder") {
  setenv("XDG_CACHE_HOME", "relative", 1);
  setenv("HOME", folder.path().c_str(), 1);
  compiles();
  CHECK(fs::exists(folder / ".cache/kpconv"));
  unsetenv("HOME");
  CHECK(compiles());
  CHECK_FALSE(fs::exists("relative"));
}

TEST_CASE_METHOD(Cache, "cache: racing writers leave one whole file at every moment") {
  const opencl::CacheEntry entry("key");
  const auto race = [&](char letter) {
    bool whole = true;
    for (int round = 0; round < 20; ++round) {
      entry.store([&] { return std::string(100000, letter); });
      const std::string found = entry.load();
      whole = whole && found == std::string(100000, found[0]);
    }
    return whole;
  };
  auto other = std::async(std::launch::async, race, 'a');
  CHECK(race('b'));
  CHECK(other.get());
  CHECK(files().size() == 1);
}

}  // namespace kpconv::test
