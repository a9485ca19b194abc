#pragma once

#include <array>
#include <string_view>

/// A source can paste `__TIME__` together, where no scan finds it. So unless a task is known to
/// read the clock, the clock's macros expand to a macro call that never ends. That is an error
/// wherever they are used, in a string made with `#` too, and the plan then runs the task with the
/// real clock.
namespace kiln::proto::clock_trap {

/// Each as -D takes it.
inline constexpr auto macros = std::to_array<std::string_view>(
    {"__kiln_clock(x)=", "__k_(x)=__kiln_clock(((((((((((((((((((((((((((((((("});

/// NVRTC puts quotes around parts of what `ctime` gives, and lets nothing redefine those macros.
inline constexpr std::string_view text_of_ctime = "Thu \" __k_(\" __k_(\"    \"\n";

/// Whether a compile with this log may have run into the trap.
inline bool shows_in(std::string_view log) {
  constexpr auto none = std::string_view::npos;
  return log.find("improperly terminated macro invocation") != none ||
         log.find("invoking macro \"__k") != none || log.find("invoking macro '__k") != none;
}

}  // namespace kiln::proto::clock_trap
