#pragma once

/// What `NeighborTable` and `PackedWeights` hold. Their context knows them by their arrays' addresses, so an
/// operator needs no overloads for them, in any language.

#include <map>
#include <memory>
#include <optional>

#include "core/views.hpp"

namespace kpconv::detail {

struct PreparedTable {
  Array<int32_t> array;
  int64_t support_count;
  std::optional<Cells> readers;  ///< Made by the first backward call.
};

struct PreparedWeights {
  Array<float> array;
  PackedMatrix packed;
};

template <class Prepared>
class PreparedArrays {
 public:
  void add(const std::shared_ptr<Prepared>& prepared) {
    std::erase_if(by_address_, [](const auto& entry) { return entry.second.expired(); });
    by_address_[prepared->array.data()] = prepared;
  }

  /// Null unless the view is the whole of a living handle, which the caller keeps alive.
  template <class T>
  Prepared* find(View<const T> view) const {
    const auto entry = by_address_.find(view.data);
    const std::shared_ptr<Prepared> prepared = entry == by_address_.end() ? nullptr : entry->second.lock();
    return prepared && view.data != nullptr && same_view<const T>(prepared->array.view(), view)
               ? prepared.get()
               : nullptr;
  }

 private:
  std::map<const void*, std::weak_ptr<Prepared>> by_address_;
};

}  // namespace kpconv::detail
