#pragma once

/// Settings in sections, from JSON, YAML or Python.

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <kpconv/model.hpp>

#include "net/file/json.hpp"

namespace kpconv {

/// Keys are written "section.name". A missing or malformed value throws `invalid_file` with its key.
class SettingsTree {
 public:
  /// The extension tells the format. Of a `config.py`, the section "backbone" has that call's arguments, and
  /// "data" has the class names.
  explicit SettingsTree(const std::filesystem::path& path);

  const std::string& file() const { return file_; }

  /// Sets those keys of a section that the file leaves out, from a YAML mapping.
  void add_defaults(const std::string& section, const std::string& yaml);

  /// Null if the key is absent or has no value.
  const Json* find(std::string_view key) const;
  const Json& at(std::string_view key) const;
  void expect(bool condition, std::string_view key, std::string_view kind) const;

  std::string text(std::string_view key) const;
  bool flag(std::string_view key) const;
  bool optional_flag(std::string_view key) const { return find(key) != nullptr && flag(key); }
  double number(std::string_view key) const;
  double positive(std::string_view key) const;
  int count(std::string_view key) const;
  std::vector<int> integers(std::string_view key, int minimum, int maximum) const;

  /// The index of the key's value among `supported`. Throws `unsupported` for another.
  size_t choice(std::string_view key, const std::vector<Json>& supported) const;

  /// The labels that are not ignored, in ascending order, as the logits are. Any key may be absent.
  std::vector<ClassInfo> classes(std::string_view values, std::string_view ignored,
                                 std::string_view names) const;

  /// Far past any real count of blocks, channels, neighbours or kernel points.
  static constexpr int max_count = 4096;

 private:
  std::string shown(std::string_view key) const;

  std::string file_;
  JsonDocument document_;
};

}  // namespace kpconv
