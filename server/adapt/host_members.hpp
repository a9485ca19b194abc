#pragma once

#include "server/adapt/draft.hpp"

namespace kiln::server {

/// Replaces a data member of a type that only the host has by one of the same size and alignment,
/// which device code cannot use. False, with no edit, if those are not known.
bool keep_only_the_bytes(DraftFile& file, const Declaration& member, bool std_is_open);

}  // namespace kiln::server
