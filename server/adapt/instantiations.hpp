#pragma once

#include "server/adapt/draft.hpp"

namespace kiln::server {

/// Host code instantiates a kernel template by launching it or taking its address. This leaves a
/// *stub* where such code was blanked: a device function that takes the same addresses, with the
/// constants, types and conditions that their arguments need, under the same `#if`s.
class Instantiations {
 public:
  explicit Instantiations(const Draft& draft);

  /// For host code that has just been blanked. Gives the names of what it may have instantiated
  /// and no stub can: through deduced arguments, a macro or a method.
  [[nodiscard]] Names leave_stub(DraftFile& file, const Declaration& one) const;

  [[nodiscard]] static bool is_stub(const Declaration& one);

  /// Blanks the statements of a stub that do not compile. Gives the names that they used.
  static Names trim_stub(DraftFile& file, const Declaration& stub);

 private:
  struct Use {
    std::size_t begin;
    std::size_t name;
    std::size_t end;
  };

  using HostTemplates = std::multimap<std::string, std::pair<const DraftFile*, const Declaration*>>;

  void find_launchers(const HostTemplates& host_templates);
  [[nodiscard]] std::vector<Use> uses_in(const DraftFile& file, const Declaration& one) const;
  [[nodiscard]] Names reached_in(const DraftFile& file, const Declaration& one,
                                 std::span<const Use> kept) const;
  bool write_stub(DraftFile& file, const Declaration& one, std::span<const Use> uses) const;

  const Draft& draft_;
  Names kernels_;
  Names launchers_;  // Host templates that lead to a kernel template. Each gets a template stub.
  Names macros_;     // Those that lead to either.
};

}  // namespace kiln::server
