#pragma once

#include "server/daemon/key/job_summary.hpp"

namespace kiln::server {

/// The summary of a job that has a call. It covers the build of NVRTC, and of the call's locations
/// only `job.locations_in_key`.
JobSummary summary_of_call(const Job& job);

/// Of the values that some of the job's locations have.
std::string digest_of_locations(const Job& job, std::span<const proto::Locations::Index> some);

}  // namespace kiln::server
