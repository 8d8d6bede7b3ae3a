#pragma once

#include "io/formats.hpp"

namespace kpconv::io {

/// Writes batches in the format of a path's extension, whole or not at all.
class Writer {
 public:
  /// For `count` and `survey`, see `Output`.
  Writer(const ContextState& context, const std::filesystem::path& path, int64_t count,
         std::function<void(const Visit&)> survey);

  int64_t written() const { return written_; }
  bool started() const { return sink_ != nullptr; }

  void write(const CloudData& batch);
  /// Needs a batch first, even if it is empty.
  void finish();

 private:
  /// Leaves the writer closed until a call succeeds and opens it again.
  void close();

  Output output_;
  Format format_;
  OutputFile file_;
  std::unique_ptr<Sink> sink_;
  std::vector<std::pair<std::string, Scalar>> changes_;  ///< Those of the first batch.
  int64_t written_ = 0;
  bool open_ = true;
};

}  // namespace kpconv::io
