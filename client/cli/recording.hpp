#pragma once

#include <span>
#include <string>
#include <vector>

#include "proto/wire/messages.hpp"

namespace kiln::cli {

struct RecordedRequest {
  proto::CompileRequest request;
  char kind = 0;  ///< From proto/archive/records.hpp.
};

/// The distinct requests in some recordings. Those for a library kernel that changed meanwhile all
/// get its last version. Throws Error, naming the file, if one is damaged.
std::vector<RecordedRequest> read_recordings(std::span<const std::string> paths);

}  // namespace kiln::cli
