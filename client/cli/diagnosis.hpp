#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <kiln/client.hpp>

#include "proto/wire/messages.hpp"

namespace kiln::cli {

struct Problem {
  std::string what;
  std::string remedy;

  bool operator==(const Problem&) const = default;
};

/// One attempt to compile a kernel, or to run it.
struct Trial {
  std::string name;
  bool passed = false;
};

/// What `kiln doctor` finds out.
struct Diagnosis {
  std::string socket;
  bool reached_daemon = false;
  std::string daemon_release;
  int driver_version = 0;      ///< 0 if this process has no driver.
  proto::DevicePlans devices;  ///< This process's. Only a daemon gives them targets.
  std::optional<proto::DoctorReply> daemon;
  std::vector<std::string> library_folders;
  Listing listing;
  std::vector<Trial> trials;
  std::vector<std::string> notes;
  std::vector<Problem> problems;
};

/// Goes as far as it can: a failure becomes a problem. It initialises CUDA and opens every GPU.
Diagnosis diagnose(const ClientOptions& options);

}  // namespace kiln::cli
