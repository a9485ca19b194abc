#pragma once

#include <span>
#include <string>
#include <string_view>

namespace kiln::server {

/// CCCL unrolls two folds over types 16 deep for NVRTC, whose front end takes exponential time to
/// declare them: half of a cold compile. With this, NVRTC reads them unrolled 4 deep.
///
/// A fold gives the same type at any depth. CCCL's macro for the depth keeps its value, since its
/// other uses can reach a mangled name.
class CcclUnrolling {
 public:
  /// It changes nothing if `is_off`, or if NVRTC's `options` ask for the names of types.
  CcclUnrolling(bool is_off, std::span<const std::string> options);

  /// Changes `text` if it is the file with those folds, in the form that the tests cover.
  void shorten(std::string_view path, std::string& text);

  /// Whether a compile's messages or its success could be other ones without that change.
  [[nodiscard]] bool may_show_in(std::string_view log) const;

  /// Whether a count of instantiations that the log leaves out could be another.
  [[nodiscard]] bool may_be_counted_in(std::string_view log) const;

 private:
  bool is_off_;
  bool has_shortened_ = false;
};

}  // namespace kiln::server
