#pragma once

#include <mutex>

#include "io/formats.hpp"

namespace kpconv::io {

/// A file of any format, from which points can be read in any number of passes. Threads may share it.
class OpenFile final : public Source {
 public:
  OpenFile(const ContextState& context, const std::filesystem::path& path, const ReadOptions& options);

  int64_t size() const { return starts_.back(); }
  const Contents& contents() const { return contents_; }

  /// Reads from `block` on: as many blocks as fit in `points`, and at least one if any is left. Moves `block`
  /// past them.
  CloudData read(const Threads& threads, size_t& block, int64_t points, const Decoding& decoding = {}) const;
  /// The same with fewer points where they would exceed `max_batch_bytes`.
  CloudData read_batch(const Threads& threads, size_t& block, int64_t points,
                       const Decoding& decoding = {}) const;
  void for_each_batch(const Threads& threads, const Visit& visit) const;

  /// Of all the points. The first call reads as many as it takes to know.
  double color_range() const override;

 private:
  InputFile file_;
  Contents contents_;
  std::vector<int64_t> starts_{0};  ///< Each block's first point, and then the count.
  int thread_count_;
  mutable std::mutex color_mutex_;
  mutable std::optional<double> color_range_;
};

}  // namespace kpconv::io
