#pragma once

#include <span>
#include <string>
#include <vector>

#include "server/daemon/snapshots/prefix.hpp"
#include "server/daemon/workers/task.hpp"

namespace kiln::server {

/// A macro whose value the first snapshots of a compile leave out, so that any value can use them.
///
/// Until it is closed, it is defined as `placeholder`, which is a hard error wherever it is
/// expanded. So `#ifdef` sees the truth, and a compile with no such error has not missed the value.
struct OpenMacro {
  std::string name;
  std::string value;
  std::string placeholder;
  std::string option;  ///< The one that gives it. If none does, it is defined on these bytes:
  std::size_t start = 0;
  std::size_t end = 0;
  std::size_t closed_at = 0;  ///< The offset from which the source may use the value.
};

/// The macros of `task` that some of its `prefixes` seem not to expand.
std::vector<OpenMacro> open_macros_of(const Task& task, std::span<const Prefix> prefixes);

/// The options that leave `macros` open, in place of their own.
std::vector<std::string> options_that_open(std::span<const OpenMacro> macros);

}  // namespace kiln::server
