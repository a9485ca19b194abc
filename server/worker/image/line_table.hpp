#pragma once

#include <string>
#include <string_view>

namespace kiln::server {

/// NVRTC escapes a file name's bytes that are not ASCII, as `\303`, and ptxas copies that into the
/// line table and takes the backslash for the end of a folder. This puts the true names there, from
/// the `.file` lines of `ptx`. Nothing in the cubin moves, and a table of another form is left.
void unescape_line_table(std::string& cubin, std::string_view ptx);

}  // namespace kiln::server
