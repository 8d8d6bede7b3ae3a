#pragma once

#include <utility>

namespace kpconv::detail {

/// The library's way into the private parts of its public classes.
struct Access {
  template <class Public, class... Parts>
  static Public make(Parts&&... parts) {
    return Public(std::forward<Parts>(parts)...);
  }

  template <class Public>
  static auto& state(const Public& object) {
    return object.state();
  }
};

}  // namespace kpconv::detail
