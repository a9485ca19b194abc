#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace kiln {

/// The id for a name or a number. A number needs no account, as it may be another container's.
std::optional<uid_t> user_id(const std::string& text);
std::optional<gid_t> group_id(const std::string& text);

}  // namespace kiln
