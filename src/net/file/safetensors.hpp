#pragma once

/// The safetensors container: a JSON header, then raw little-endian tensors.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/system.hpp"
#include "net/graph/network.hpp"

namespace kpconv {

struct IntegerTensor {
  std::vector<int64_t> shape;
  std::vector<int32_t> values;  ///< Row-major.
};

using Metadata = std::map<std::string, std::string>;

/// Checks the header on opening and reads tensors on request. Throws `invalid_file`.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(const std::filesystem::path& path);

  const Metadata& metadata() const { return metadata_; }
  std::vector<std::string> names() const;
  bool has(const std::string& name) const { return entries_.contains(name); }

  /// A tensor of type F32.
  Tensor floats(const std::string& name) const;
  /// A tensor of type I32.
  IntegerTensor integers(const std::string& name) const;

 private:
  struct Entry {
    std::string type;
    std::vector<int64_t> shape;
    uint64_t begin = 0;
    uint64_t end = 0;
  };

  void read_header(uint64_t size);
  void check_layout() const;
  template <class Result>
  Result read(const std::string& name, const char* type) const;

  InputFile file_;
  uint64_t data_start_ = 0;
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
};

/// Whether the file starts as a safetensors file does.
bool looks_like_safetensors(const InputFile& file);

/// Writes whole or not at all. The same content gives the same bytes.
void write_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
                       const Metadata& metadata);

}  // namespace kpconv
