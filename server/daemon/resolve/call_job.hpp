#pragma once

#include "server/daemon/resolve/job.hpp"

namespace kiln::server {

/// The job for a request that has a call. Throws Error if the request is malformed, or has an
/// option that Kiln leaves to the program's own NVRTC.
Job job_for_call(const proto::CompileRequest& request, proto::NvrtcCall call);

}  // namespace kiln::server
