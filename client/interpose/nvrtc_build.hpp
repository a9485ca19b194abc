#pragma once

#include "client/interpose/audit/wrapped.hpp"
#include "proto/wire/messages.hpp"

namespace kiln::interpose {

/// A call with only the fields that say which NVRTC `library` is. Throws Error if those are not
/// known, or if Kiln does not serve that release.
proto::NvrtcCall describe_build(const Library& library);

}  // namespace kiln::interpose
