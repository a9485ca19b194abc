#pragma once

#include "server/adapt/draft.hpp"

namespace kiln::server {

/// Host code instantiates a kernel template by launching it or taking its address. This leaves a
/// *stub* where such code was blanked: a device function that takes the same addresses, with the
/// constants, types and conditions that their arguments need, under the same `#if`s.
class Instantiations {
 public:
  explicit Instantiations(const Draft& draft);

  /// For a host variable, or a host function's body, that has just been blanked.
  void leave_stub(DraftFile& file, const Declaration& one) const;

  [[nodiscard]] static bool is_stub(const Declaration& one);

  /// Blanks the statements of a stub that do not compile. Gives the names that they used.
  static Names trim_stub(DraftFile& file, const Declaration& stub);

 private:
  struct Use {
    std::size_t begin;
    std::size_t name;
    std::size_t end;
  };

  [[nodiscard]] std::vector<Use> uses_in(const DraftFile& file, const Declaration& one) const;

  const Draft& draft_;
  Names kernels_;
  Names launchers_;  // Host templates that lead to a kernel template. Each gets a template stub.
};

}  // namespace kiln::server
