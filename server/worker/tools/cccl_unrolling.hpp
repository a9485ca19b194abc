#pragma once

#include <string>
#include <string_view>

namespace kiln::server {

/// CCCL unrolls two folds over types 16 deep for NVRTC, whose front end takes exponential time to
/// declare them: half of a cold compile. With this, NVRTC reads them unrolled as deep as nvcc does.
///
/// A fold gives the same type at any depth. CCCL's macro for the depth keeps its value, since its
/// other uses can reach a mangled name.
class CcclUnrolling {
 public:
  /// Changes `text` if it is the file with those folds, in the form that the tests cover.
  void shorten(std::string_view path, std::string& text);

  /// Whether the log of a compile could be another without that change.
  [[nodiscard]] bool may_show_in(std::string_view log) const;

 private:
  bool has_shortened_ = false;
};

}  // namespace kiln::server
