#pragma once

#include <string>

#include "proto/source/source_set.hpp"

namespace kiln::server {

/// "@0/k.cu:9 has a definition for the host", if the main file seems to have a variable or an
/// exported function with no execution space. NVRTC makes device code of those, which a link would
/// then mix up with that of other files. It is a guess, and only ever a reason to ask nvcc.
std::string host_definition(const proto::SourceSet& sources);

}  // namespace kiln::server
