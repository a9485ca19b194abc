#pragma once

#include <string>
#include <string_view>

namespace kiln::server {

/// NVRTC escapes a file name's bytes that are not ASCII, as `\303`, and ptxas copies that into the
/// line table and takes the backslash for the end of a folder. This puts the true names there, from
/// the `.file` lines of `ptx`. Nothing in the cubin moves, and a table of another form is left.
void unescape_line_table(std::string& cubin, std::string_view ptx);

/// Gives the file `from` the equally long path `to`. False if the cubin still has its old name.
bool rename_in_line_table(std::string& cubin, std::string& ptx, std::string_view from,
                          std::string_view to);

}  // namespace kiln::server
