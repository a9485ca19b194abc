#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/daemon/key/hasher.hpp"
#include "server/daemon/workers/task.hpp"

namespace kiln::server {

/// A macro whose value a precompiled header leaves out, so that any value can use that PCH.
///
/// The PCH sees it defined as `placeholder`, which is a hard error wherever it is expanded. So
/// `#ifdef` sees the truth, and a PCH that builds does not depend on the value.
struct OpenMacro {
  std::string name;
  std::string value;
  std::string placeholder;
  bool from_option = false;  ///< Else a `#define` in the prefix gives it.
};

/// One way to precompile the top of a task's source.
struct PchPlan {
  std::size_t bytes = 0;  ///< The prefix's length in the source.
  std::string text;       ///< The prefix, with placeholders for the values that are open.
  std::vector<std::string> fixed_macros;
  std::vector<OpenMacro> open_macros;

  Digest name{};       ///< Covers all but the user's files and the open macros that options give.
  Digest build_key{};  ///< Covers those macros' names too, and the files that it seems to include.
  Digest includes_key{};  ///< Covers no macro and no file: only what the prefix includes, by name.

  /// The names of the open macros that options give.
  [[nodiscard]] std::vector<std::string> open_options() const;

  /// The macro options of a PCH that was built with the open options `built_with`.
  [[nodiscard]] std::vector<std::string> options(std::span<const std::string> built_with) const;

  /// What replaces the prefix in a compile with that PCH: it gives the open macros their values.
  [[nodiscard]] std::string resumption(std::span<const std::string> built_with) const;

  /// Whether `log` has an open macro redefined, which with its real value may be no fault.
  [[nodiscard]] bool redefines_open_macro(std::string_view log) const;
};

bool is_macro_option(std::string_view option);

/// The plans for `task`, the best first: the longer prefix, and for each one open macros before
/// fixed ones. `context` covers whatever else a PCH depends on. With `exact_text`, prefixes
/// that differ only in their comments and spaces share no PCH.
std::vector<PchPlan> plans_for(const Task& task, const Digest& context, bool exact_text = false);

}  // namespace kiln::server
