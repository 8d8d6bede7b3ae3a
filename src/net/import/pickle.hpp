#pragma once

/// Python's pickle format, read as data. Nothing is imported or called: a call is only recorded.

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "core/numbers.hpp"

namespace kpconv {

/// Values may share each other and form cycles, so whoever follows them must bound the walk.
struct PickleValue {
  enum class Kind {
    other,       ///< None, a float, bytes, a huge integer.
    integer,     ///< A bool too.
    text,        ///< `text`
    global,      ///< `text` is "module.name".
    collection,  ///< A tuple, list or set has `items`; a dict has `entries`.
    call,        ///< `text` is the global called and `items` are the arguments. It may have `entries`.
    persistent,  ///< `items` are the parts of a reference to something outside the pickle.
  };

  Kind kind = Kind::other;
  int64_t integer = 0;
  std::string_view text;
  std::vector<PickleValue*> items;
  std::vector<std::pair<const PickleValue*, const PickleValue*>> entries;

  /// The entry with this text as its key, or null.
  const PickleValue* find(std::string_view key) const;
};

class Pickle {
 public:
  /// Reads one pickle and drops it from the front of `bytes`, whose memory must outlive the values. Throws
  /// `invalid_file`.
  explicit Pickle(std::string_view& bytes);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleValue& root() const { return *root_; }
  const std::deque<PickleValue>& values() const { return values_; }

 private:
  class Machine;

  std::deque<PickleValue> values_;
  std::deque<std::string> global_names_;
  const PickleValue* root_ = nullptr;
};

/// Drops `count` bytes from the front of `bytes` and returns them. Throws `invalid_file` if there are fewer.
std::string_view take_bytes(std::string_view& bytes, uint64_t count);

/// The same for an unsigned little-endian integer of up to 8 bytes.
uint64_t take_unsigned(std::string_view& bytes, uint64_t count);

}  // namespace kpconv
