#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace kiln::server {

/// Tells when NVRTC makes a string of a file's path, as `__FILE__` and `__builtin_FILE()`
/// do. The code can depend on such a string without holding it, as through `sizeof`.
///
/// NVRTC lets nothing redefine those, so this watches two of its calls into the C library. It takes
/// the length of each string literal that a macro makes. It also copies the path for a built-in
/// function, from a point in its code that a compile without one never reaches.
class PathUses {
 public:
  /// Routes those calls of `library` here, for the rest of the process's life.
  static void watch(void* library);

  /// Gets each text that may be such a string, and many that are not.
  using Listener = std::function<void(std::string_view)>;

  /// Whether this NVRTC has been seen to use paths in these ways.
  static inline bool are_seen = false;

  enum class Mode : std::uint8_t {
    learning,  ///< The compile is known to use no path, and so shows which copies to pass over
               ///< later.
    usual,
    mending_line_table,  ///< The copies of a file's bare name for a line table are passed over too.
  };

  /// While this lives, `listener` is told.
  explicit PathUses(Listener listener, Mode mode = Mode::usual);
  PathUses(const PathUses&) = delete;
  PathUses& operator=(const PathUses&) = delete;
  ~PathUses();

 private:
  Listener listener_;
};

}  // namespace kiln::server
