#pragma once

#include "server/adapt/adapt.hpp"

namespace kiln::server {

/// If `job` failed on words and macros that nvcc has and NVRTC lacks, this is the job with them.
std::optional<Adapted> follow_nvcc_dialect(const Job& job, std::string_view log);

}  // namespace kiln::server
