#include "io/fixtures.hpp"

#include <random>

namespace kpconv::test {
namespace {

constexpr std::array record_sizes{20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67};
constexpr std::array header_sizes{227, 227, 227, 235, 375};

std::string padded(std::string text, std::size_t size) {
  text.resize(size);
  return text;
}

std::string joined(const std::vector<std::string>& parts) {
  std::string whole;
  for (const std::string& part : parts) whole += part;
  return whole;
}

template <class Length>
std::string record(const std::string& user, int id, const std::string& payload) {
  return padded("", 2) + padded(user, 16) +
         packed(static_cast<std::uint16_t>(id), static_cast<Length>(payload.size())) + padded("a test", 32) +
         payload;
}

}  // namespace

std::string vlr(const std::string& user, int id, const std::string& payload) {
  return record<std::uint16_t>(user, id, payload);
}

std::string evlr(const std::string& user, int id, const std::string& payload) {
  return record<std::uint64_t>(user, id, payload);
}

std::string extra_bytes_entry(int type, const std::string& name) {
  return padded(std::string{0, 0, static_cast<char>(type), 0} + name, 192);
}

std::string& LasFile::add(std::int32_t x, std::int32_t y, std::int32_t z) {
  return records.emplace_back(padded(packed(x, y, z), record_sizes.at(point_format) + extra_bytes));
}

void LasFile::add_random(int count) {
  std::minstd_rand random(1);
  for (int i = 0; i < count; ++i) {
    for (char& byte : add(0)) byte = static_cast<char>(random() >> 8);
  }
}

std::size_t LasFile::points_start() const {
  return header_sizes.at(minor_version) + joined(vlrs).size() + padding.size();
}

std::string LasFile::bytes() const {
  using std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t;
  const std::string points = joined(records);
  std::string header = padded("LASF", header_sizes.at(minor_version));
  put<uint16_t>(header, 6, encoding);
  put<uint8_t, uint8_t>(header, 24, 1, minor_version);
  put<uint16_t, uint32_t, uint32_t>(header, 94, header.size(), points_start(), vlrs.size());
  put<uint8_t, uint16_t>(header, 104, point_format, record_sizes.at(point_format) + extra_bytes);
  put<uint32_t>(header, 107, point_format < 6 ? records.size() : 0);
  put(header, 131, scale, scale, scale, offset, offset, offset);
  if (minor_version == 4) {
    put<uint64_t, uint32_t, uint64_t>(header, 235, evlrs.empty() ? 0 : points_start() + points.size(),
                                      evlrs.size(), records.size());
  }
  return header + joined(vlrs) + padding + points + joined(evlrs);
}

Values coordinates(const Cloud& cloud) {
  return {cloud.points().data, cloud.points().data + 3 * cloud.size()};
}

Cloud cloud_of(const Values& xyz) { return Cloud(View<const double>(xyz.data(), std::ssize(xyz) / 3, 3)); }

void need_laz() {
  if (KPCONV_HAS_LAZ == 0) skip("this build has no LAZ");
}

Files::Files(int threads)
    : context(ContextOptions{
          .device = "cpu", .threads = threads, .on_warning = [this](const std::string& message) {
            warnings += message + '\n';
          }}) {}

Cloud Files::read(const std::string& name, const std::string& content) {
  write_file(folder / name, content);
  return Cloud::read(context, folder / name);
}

std::string Files::written(const Cloud& cloud, const std::string& name) {
  cloud.write(context, folder / name);
  return read_file(folder / name);
}

Cloud Files::through(const Cloud& cloud, const std::string& name) {
  cloud.write(context, folder / name);
  return Cloud::read(context, folder / name);
}

void Files::check_refused(const std::string& name, const std::string& content,
                          std::initializer_list<std::string> parts, ErrorCode code) {
  check_error(code, parts, [&] { read(name, content); });
}

void Files::check_unwritable(const Cloud& cloud, const std::string& name,
                             std::initializer_list<std::string> parts, ErrorCode code) {
  const std::ptrdiff_t before = file_count();
  check_error(code, parts, [&] { cloud.check_writable(folder / name); });
  check_error(code, parts, [&] { cloud.write(context, folder / name); });
  CHECK(file_count() == before);
}

std::ptrdiff_t Files::file_count() const {
  return std::distance(std::filesystem::directory_iterator(folder.path()), {});
}

}  // namespace kpconv::test
