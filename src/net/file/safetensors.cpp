#include "net/file/safetensors.hpp"

#include <algorithm>
#include <bit>

#include "core/fail.hpp"
#include "net/file/json.hpp"

namespace kpconv {
namespace {

static_assert(std::endian::native == std::endian::little, "tensors are read and written as they lie");

constexpr uint64_t size_field = sizeof(uint64_t);
constexpr uint64_t largest_header = uint64_t{16} << 20;
constexpr const char* metadata_key = "__metadata__";

/// The JSON library would also convert a fraction or a negative number.
std::vector<int64_t> counts_in(const Json& list) {
  std::vector<int64_t> counts;
  for (const auto& item : list.get_ref<const Json::array_t&>()) {
    counts.push_back(item.is_number_unsigned() ? static_cast<int64_t>(item.get<uint64_t>()) : -1);
  }
  return counts;
}

void put_counts(const std::vector<int64_t>& counts, Json& list) {
  list = Json::array();
  for (const int64_t count : counts) list.push_back(count);
}

}  // namespace

bool looks_like_safetensors(const InputFile& file) {
  return file.size() > size_field && file.read(size_field, 1)[0] == std::byte{'{'};
}

SafetensorsFile::SafetensorsFile(const std::filesystem::path& path) : file_(path) {
  if (!looks_like_safetensors(file_)) {
    fail(ErrorCode::invalid_file, "{} is not a safetensors file", path.string());
  }
  uint64_t header_size = 0;
  file_.read(0, std::as_writable_bytes(std::span(&header_size, 1)));
  if (header_size > largest_header) {
    fail(ErrorCode::invalid_file, "{} is damaged: its header claims {} bytes, and at most {} are possible",
         path.string(), header_size, largest_header);
  }
  data_start_ = size_field + header_size;
  try {
    read_header(header_size);
  } catch (const Json::exception& error) {
    fail(ErrorCode::invalid_file, "{} has a damaged header: {}", path.string(), error.what());
  }
  check_layout();
}

void SafetensorsFile::read_header(uint64_t size) {
  const std::vector<std::byte> bytes = file_.read(size_field, size);
  const auto* text = reinterpret_cast<const char*>(bytes.data());
  const JsonDocument header({text, size}, "the header of " + file_.path().string());
  for (const auto& [name, value] : header.root.items()) {
    if (name == metadata_key) {
      if (!value.is_null()) value.get_to(metadata_);
      continue;
    }
    const std::vector<int64_t> range = counts_in(value.at("data_offsets"));
    if (range.size() != 2 || range[0] < 0 || range[1] < range[0]) {
      fail(ErrorCode::invalid_file, "{} is damaged: tensor '{}' has no valid byte range",
           file_.path().string(), name);
    }
    entries_[name] = {value.at("dtype").get<std::string>(), counts_in(value.at("shape")),
                      static_cast<uint64_t>(range[0]), static_cast<uint64_t>(range[1])};
  }
}

// The format allows no gap and no overlap, which also bounds the memory of all tensors by the file's size.
void SafetensorsFile::check_layout() const {
  std::vector<std::pair<uint64_t, uint64_t>> ranges;
  ranges.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) ranges.emplace_back(entry.begin, entry.end);
  std::sort(ranges.begin(), ranges.end());
  uint64_t covered = 0;
  for (const auto& [begin, end] : ranges) {
    if (begin != covered) {
      fail(ErrorCode::invalid_file, "{} is damaged: its tensors overlap or leave a gap",
           file_.path().string());
    }
    covered = end;
  }
  const uint64_t expected = data_start_ + covered;
  if (expected != file_.size()) {
    fail(ErrorCode::invalid_file, "{} is {}: it has {} bytes, and its header describes {}",
         file_.path().string(), expected > file_.size() ? "cut short" : "damaged", file_.size(), expected);
  }
}

std::vector<std::string> SafetensorsFile::names() const {
  std::vector<std::string> all;
  all.reserve(entries_.size());
  for (const auto& [name, entry] : entries_) all.push_back(name);
  return all;
}

template <class Result>
Result SafetensorsFile::read(const std::string& name, const char* type) const {
  const std::string file = file_.path().string();
  if (!has(name)) fail(ErrorCode::invalid_file, "{} has no tensor '{}'", file, name);
  const Entry& entry = entries_.at(name);
  if (entry.type != type) {
    fail(ErrorCode::invalid_file, "{}: tensor '{}' has type {}, not {}", file, name, entry.type, type);
  }
  Result tensor{entry.shape, {}};
  const int64_t count = element_count(entry.shape);
  const uint64_t bytes = entry.end - entry.begin;
  if (count < 0 || count * sizeof(tensor.values[0]) != bytes) {
    fail(ErrorCode::invalid_file, "{} is damaged: tensor '{}' has shape {} but {} bytes", file, name,
         shape_text(entry.shape), bytes);
  }
  tensor.values.resize(count);
  file_.read(data_start_ + entry.begin, std::as_writable_bytes(std::span(tensor.values)));
  return tensor;
}

Tensor SafetensorsFile::floats(const std::string& name) const { return read<Tensor>(name, "F32"); }

IntegerTensor SafetensorsFile::integers(const std::string& name) const {
  return read<IntegerTensor>(name, "I32");
}

void write_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                       const Metadata& metadata) {
  JsonDocument header;
  Json& texts = header.root[metadata_key] = Json::object();
  for (const auto& [key, text] : metadata) texts[key] = text;
  int64_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const int64_t end = offset + std::ssize(std::as_bytes(std::span(tensor.values)));
    Json& entry = header.root[name] = Json::object();
    entry["dtype"] = "F32";
    put_counts(tensor.shape, entry["shape"]);
    put_counts({offset, end}, entry["data_offsets"]);
    offset = end;
  }
  std::string text = header.root.dump();
  // Padded, so that a reader that maps the file finds aligned tensors.
  text.resize(round_up(std::ssize(text), size_field), ' ');
  const uint64_t header_size = text.size();
  require(header_size <= largest_header,
          "cannot write {}: its header would have {} bytes, and at most {} are possible", path.string(),
          header_size, largest_header);

  OutputFile file(path);
  file.write(std::as_bytes(std::span(&header_size, 1)));
  file.write(std::as_bytes(std::span(text)));
  for (const auto& [name, tensor] : tensors) file.write(std::as_bytes(std::span(tensor.values)));
  file.commit();
}

}  // namespace kpconv
