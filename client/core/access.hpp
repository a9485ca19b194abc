#pragma once

#include <cstddef>
#include <utility>

namespace kiln::detail {

/// libkiln's way into the public classes, whose state is private.
struct Access {
  template <class Handle>
  using State = typename Handle::State;

  template <class Handle, class... Parts>
  static Handle make(Parts&&... parts) {
    return Handle(std::forward<Parts>(parts)...);
  }

  template <class Handle>
  static const auto& state(const Handle& handle) {
    return handle.state_;
  }

  template <class Kernel, class Argument>
  static void check_arguments(const Kernel& kernel, const Argument* arguments, std::size_t count) {
    kernel.check(arguments, count);
  }
};

}  // namespace kiln::detail
