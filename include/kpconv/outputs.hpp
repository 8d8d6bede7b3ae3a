#pragma once

/// Keeping a job from destroying files. The rules of <kpconv/kpconv.hpp> hold.

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <kpconv/export.hpp>

namespace kpconv {

/// Throws `invalid_argument` if an output is an input, by any spelling or link, or if two outputs are one
/// file. A KITTI scan and its labels count together. Thread-safe.
KPCONV_API void check_outputs(const std::vector<std::filesystem::path>& inputs,
                              const std::vector<std::filesystem::path>& outputs);

namespace detail {
class Signing;
}

/// Gives `Cloud::write`, `CloudWriter` and `Model::save` the rule that `segment_files`, `train` and
/// `write_preview` follow. While it lives, the outputs that this thread writes are signed with `command`.
class KPCONV_API OutputGuard {
 public:
  /// Unless `overwrite`, throws `invalid_argument` if an output holds anything but what `command` wrote.
  OutputGuard(const std::string& command, const std::vector<std::filesystem::path>& outputs, bool overwrite);
  ~OutputGuard();

 private:
  std::unique_ptr<detail::Signing> signing_;
};

}  // namespace kpconv
