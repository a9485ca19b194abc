#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/job.hpp"

/// Help for sources that were written for nvcc. A job gets it only after it has failed as it is, so
/// help never breaks a source that compiles without it.
namespace kiln::server {

/// A job with help added, and the note that tells the user of it.
struct Adapted {
  Job job;
  std::string note;
  /// It may have taken what device code needs. If the job still fails, the errors from before are
  /// the ones that name the cause.
  bool is_a_guess = false;
};

/// The next help for a job that failed with the tidied `log`. Nothing once there is no more.
std::optional<Adapted> adapt(const Job& job, std::string_view log);

}  // namespace kiln::server
