#pragma once

#include <stdexcept>
#include <string>

#include <kpconv/export.hpp>

namespace kpconv {

/// The kind of a failure, for programs. The values are those of `kpconv_status`.
enum class ErrorCode {
  invalid_argument = 1,    ///< A wrong shape, index or option.
  invalid_file = 2,        ///< A file that is cut, damaged or of another kind.
  io = 3,                  ///< A file could not be opened, read or written.
  unsupported = 4,         ///< Valid input that this build cannot handle.
  model_mismatch = 5,      ///< The model does not fit the input.
  device_unavailable = 6,  ///< The device asked for is absent or cannot be used.
  device_failure = 7,      ///< The device failed while working.
  out_of_memory = 8,       ///< On the host or on the device.
  cancelled = 9,           ///< A callback asked to stop.
};

/// What the library throws. `what()` names the cause in words fit for an end user.
class KPCONV_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace kpconv
