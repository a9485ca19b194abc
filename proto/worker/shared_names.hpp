#pragma once

#include <string>
#include <string_view>

#include "proto/wire/artifact.hpp"

/// A snapshot keeps the name under which NVRTC began the compile. So sources are compiled under a
/// shared name, where the result can then be made what it would be under their own.
namespace kiln::proto {

/// The entry that stands for a request's main file, in that file's folder.
inline constexpr std::string_view shared_main_name = "kiln-main.cu";

/// The name that stands for a call's, or for a main file's in line information. It has the same
/// folder, length and extension.
std::string shared_name_for(std::string_view name);

/// Puts `own` in place of its shared name in the log and in the symbols of what has internal
/// linkage. NVRTC must have read that name nowhere, and have made no string of it. False if it is
/// also in a message, or in a symbol of an unknown form.
bool restore_own_name(NvrtcResult& result, std::string_view own);

}  // namespace kiln::proto
