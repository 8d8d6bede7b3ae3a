/// What holds for every format.

#include <sys/resource.h>

#include <csignal>

#include "io/fixtures.hpp"

namespace kpconv::test {
namespace {

std::vector<std::string> extensions() {
  std::vector<std::string> all{".las", ".ply", ".pcd", ".xyz", ".csv", ".pts", ".bin"};
  if (KPCONV_HAS_LAZ != 0) all.emplace_back(".laz");
  return all;
}

/// While it lives, writes past `bytes` fail as they would on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

}  // namespace

TEST_CASE_METHOD(Files, "a cloud copies strided points and takes labels") {
  const Values buffer{1, 2, 3, 99, 1.5, 2, 3, 99};
  Cloud cloud(View<const double>(buffer.data(), 2, 3, 4));
  CHECK(coordinates(cloud) == Values{1, 2, 3, 1.5, 2, 3});
  CHECK(coordinates(cloud.subsample(context, 1)) == Values{1.25, 2, 3});
  CHECK(!cloud.has_field("classification"));
  cloud.set_classification({4, -1});
  CHECK(cloud.field_names() == std::vector<std::string>{"classification"});
  CHECK(cloud.field("Classification") == Values{4, -1});

  const auto check_wrong = [](const std::string& part, const auto& call) {
    check_error(ErrorCode::invalid_argument, {part}, call);
  };
  check_wrong("no field \"red\"; it has classification", [&] { cloud.field("red"); });
  check_wrong("1 class codes for 2 points", [&] { cloud.set_classification({1}); });
  check_wrong("cell", [&] { cloud.subsample(context, 0); });
  check_wrong("[2, 4]", [&] { return Cloud(View<const double>(buffer.data(), 2, 4)); });
  check_wrong("null", [&] { return Cloud(View<const double>(nullptr, 2, 3)); });
}

TEST_CASE_METHOD(Files, "a cloud with no points is written, read, labelled and subsampled") {
  for (const std::string& extension : extensions()) {
    INFO(extension);
    Cloud cloud = through(cloud_of({}), "in" + extension);
    cloud.set_classification({});
    CHECK(through(cloud, "labelled" + extension).size() == 0);
    CHECK(through(cloud.subsample(context, 1), "sparse" + extension).size() == 0);
  }
}

TEST_CASE_METHOD(Files, "the extension picks the output's format, and the content the input's") {
  const Cloud cloud = cloud_of({1, 2, 3});
  CHECK(written(cloud, "out.PLY").starts_with("ply\n"));
  CHECK(written(cloud, "out.Las").starts_with("LASF"));
  CHECK(written(cloud, "out.BIN").size() == 16);
  CHECK(read("misnamed.ply", written(cloud, "out.las")).format() == "LAS 1.4, point format 6");
  CHECK(read("no_extension", written(cloud, "out.ply")).format() == "PLY, binary little-endian");
  check_unwritable(cloud, "out.e57", {"out.e57", "LAS (.las), LAZ (.laz), PLY (.ply)"});
}

TEST_CASE_METHOD(Files, "foreign and absent files are refused with the cause") {
  check_refused("in.laz", "<!DOCTYPE html><p>Not found", {"in.laz", "not a LAZ file", "<!DOCTYPE"});
  check_refused("in.ply", "\x1F\x8B\x08", {"not a PLY file", R"(\x1F\x8B)"});
  check_refused("in.las", "", {"is empty"});
  check_refused("in.bin", std::string(20, '\0'), {"20 bytes", "16"});
  check_refused("in.bin", "CCB2" + std::string(12, '\0'), {"CloudCompare"});
  check_refused("in.pcd.bin", std::string(80, '\0'), {"nuScenes"});
  check_refused("in.obj", "mtllib a", {"in.obj", "PLY (.ply)"}, ErrorCode::unsupported);
  check_error(ErrorCode::io, {"absent.las", "No such file"},
              [&] { Cloud::read(context, folder / "absent.las"); });
  check_error(ErrorCode::io, {"folder"}, [&] { Cloud::read(context, folder.path()); });
}

TEST_CASE_METHOD(Files, "an output that cannot be made is refused before any work") {
  const Cloud cloud = cloud_of({1, 2, 3});
  check_unwritable(cloud, "absent/out.las", {"absent/out.las", "No such file"}, ErrorCode::io);
  std::filesystem::create_directory(folder / "out.ply");
  check_unwritable(cloud, "out.ply", {"folder"}, ErrorCode::io);
}

TEST_CASE_METHOD(Files, "a full disk leaves no partial file, and an older output intact") {
  LasFile las;
  las.add_random(2000);
  const Cloud cloud = read(las);
  for (const std::string& extension : extensions()) {
    write_file(folder / ("old" + extension), "an earlier result");
    const std::ptrdiff_t before = file_count();
    for (const std::string& name : {"old" + extension, "new" + extension}) {
      check_error(ErrorCode::io, {"cannot write", name, "too large"}, [&] {
        const FileSizeLimit limit(5000);
        cloud.write(context, folder / name);
      });
    }
    CHECK(read_file(folder / ("old" + extension)) == "an earlier result");
    CHECK(file_count() == before);
  }
}

}  // namespace kpconv::test
