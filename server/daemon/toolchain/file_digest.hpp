#pragma once

#include <string>
#include <vector>

#include "server/daemon/key/hasher.hpp"
#include "server/daemon/toolchain/memo.hpp"

namespace kiln::server {

/// Waits, for a few seconds at most, until a later write is sure to change the file's stamp.
void wait_until_settled(const std::string& path);

/// The digest of the files' contents, in order. `versions` gains the version of each that it
/// covers. A stamp that it holds already must be fresh, and is not taken again.
///
/// A toolkit is tens of megabytes, so the result is kept in the file `memo`, unless that is empty,
/// and is used again while every file has the stamp that it had then. It is not kept if a stamp
/// could miss a change.
Digest digest_files(const std::vector<std::string>& paths, const std::string& memo,
                    FileVersions& versions);

}  // namespace kiln::server
