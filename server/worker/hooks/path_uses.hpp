#pragma once

#include "server/worker/sandbox/caller_view.hpp"

namespace kiln::server {

/// Tells a view when NVRTC makes a string of a file's path, as `__FILE__` and `__builtin_FILE()`
/// do. The code can depend on such a string without holding it, as through `sizeof`.
///
/// NVRTC lets nothing redefine those, so this watches two of its calls into the C library. It takes
/// the length of each string literal that a macro makes. It also copies the path for a built-in
/// function, from a point in its code that a compile without one never reaches.
class PathUses {
 public:
  /// Routes those calls of `library` here, for the rest of the process's life.
  static void watch(void* library);

  /// While this lives, `view` is told. With `is_harmless`, the compile is known to use no path, and
  /// so shows which copies to pass over in later ones.
  PathUses(CallerView& view, bool is_harmless);
  PathUses(const PathUses&) = delete;
  PathUses& operator=(const PathUses&) = delete;
  ~PathUses();
};

}  // namespace kiln::server
