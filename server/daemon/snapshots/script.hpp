#pragma once

#include <string>
#include <vector>

#include "server/daemon/key/hasher.hpp"
#include "server/daemon/snapshots/open_macros.hpp"

namespace kiln::server {

/// A place in a source at which its compile can leave a snapshot, or start from one.
struct Cut {
  std::size_t bytes = 0;

  /// Covers all that NVRTC has been given by then, but for the user's files and which options are
  /// left open.
  Digest key{};

  bool ends_a_prefix = false;  ///< Else it is the source's start, or lies after its last include.
};

/// What NVRTC reads for a task's main file, and where it can pause.
///
/// A snapshot has read exact bytes under an exact name, so a script makes more sources start alike.
/// They are read under a shared name, their first includes have no comments between them, and
/// macros are left open until they are needed.
class Script {
 public:
  struct Choices {
    bool shares_name = false;
    bool opens_macros = false;
    bool keys_own_text = false;  ///< Sources whose comments or open values differ share nothing.
  };

  /// `order` is the task's. Both must outlive it. `context` covers what else a snapshot depends on.
  Script(const Task& task, const orders::OrderT& order, const Digest& context, Choices choices);

  /// The first is at the source's start.
  [[nodiscard]] const std::vector<Cut>& cuts() const { return cuts_; }
  [[nodiscard]] const Cut& last_prefix() const { return cuts_[prefixes_.size()]; }

  [[nodiscard]] bool has_open_macros() const { return !macros_.empty(); }

  /// The sorted names of the open macros that options give.
  [[nodiscard]] std::vector<std::string> open_options() const;

  /// Whether those of them that are not in `opened` could be defined at `cut`, for the first time.
  [[nodiscard]] bool can_add_macros_at(const Cut& cut, std::span<const std::string> opened) const;

  /// The order that reads on to `cut`.
  [[nodiscard]] orders::OrderT order_up_to(const Cut& cut) const;

  /// The order that ends the compile. `opened` are the options that its first stage left open.
  [[nodiscard]] orders::OrderT order_to_end(orders::Stage stage,
                                            std::span<const std::string> opened) const;

 private:
  struct Splice {
    std::size_t start = 0;
    std::size_t end = 0;
    std::string text;
  };

  [[nodiscard]] std::vector<Splice> splices(std::span<const std::string> opened) const;
  [[nodiscard]] std::size_t lines_before(std::size_t offset) const;
  [[nodiscard]] std::vector<std::string> fixed_options() const;
  [[nodiscard]] orders::OrderT order_with(orders::Stage stage, std::size_t bytes,
                                          std::span<const std::string> opened) const;
  void add_cuts(const Digest& context, bool keys_own_text);

  const Task& task_;
  const orders::OrderT& order_;
  std::string_view source_;
  std::vector<Prefix> prefixes_;
  std::string name_;
  std::string call_name_;
  std::size_t bare_includes_ = 0;  // So many prefixes are read without their comments.
  std::vector<OpenMacro> macros_;
  std::vector<Cut> cuts_;
};

}  // namespace kiln::server
