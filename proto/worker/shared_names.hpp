#pragma once

#include <string>
#include <string_view>

#include "proto/wire/messages.hpp"

/// A snapshot keeps the name under which NVRTC began the compile. So sources are compiled under one
/// shared name, where the result can then be made what it would be under their own.
namespace kiln::proto {

/// The entry that stands for a request's main file, in that file's folder.
inline constexpr std::string_view shared_main_name = "kiln-main.cu";

/// The name that stands for a call's, in the same folder. A hash is replaced by one of its length,
/// so that it can be put back into symbols.
std::string shared_name_for(const NvrtcCall& call);

/// The hexadecimal digits that the file name in `path` starts with.
std::string_view hash_in(std::string_view path);

}  // namespace kiln::proto
