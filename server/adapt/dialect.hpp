#pragma once

#include "server/adapt/adapt.hpp"

namespace kiln::server {

/// If `job` failed on words and macros that nvcc has and NVRTC lacks, this is the job with them.
std::optional<Adapted> follow_nvcc_dialect(const Job& job, std::string_view log);

/// A note if the user's files test macros of nvcc's or its host compiler's. Such a job may compile
/// to other kernels or layouts than nvcc's, with no error for help to start from.
std::optional<std::string> note_of_nvcc_macros(const Job& job);

}  // namespace kiln::server
