#pragma once

#include "server/adapt/adapt.hpp"

namespace kiln::server {

/// Whether any of its files says `using namespace std`.
bool opens_std(const Job& job);

/// If `log` shows that `job` failed for want of a standard or host-only header, or of a name that
/// nvcc provides with no include, this is the job with Kiln's stand-ins for them.
std::optional<Adapted> supply_standard_headers(const Job& job, std::string_view log);

/// If `log` shows that `job` lacks a rare part of the standard library, this is the job with that
/// of `cuda::std`, and likewise for Thrust's basics. Those headers are slow, so this is for what
/// remains once host code is gone.
std::optional<Adapted> borrow_from_cuda_std(const Job& job, std::string_view log);

}  // namespace kiln::server
