#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/daemon/key/hasher.hpp"
#include "server/daemon/resolve/job.hpp"

namespace kiln::server {

/// A job without the text of its files: enough to know it again, and to say how another differs.
struct JobSummary {
  std::string target;
  std::vector<std::string> without;  ///< The target's features that are turned off.
  std::vector<std::string> options;
  std::vector<std::string> kernels;
  Digest sources{};
  std::vector<std::string> places = {};  ///< Of the trees, if the code has debug information.
  std::vector<std::string> host_options = {};
  Switches switches = {};
  std::vector<std::string> aliases = {};  ///< The folders of absolute includes. Not stored.

  std::string main;  ///< Empty if the job's files are not known.
  std::vector<std::string> include_dirs;
  std::map<std::string, std::string> files;  ///< A short mark of each file's text or link.

  static JobSummary of(const Job& job);

  /// All but the last three fields, which only people need.
  static JobSummary in_brief(const Job& job);
};

/// How `now` differs from `before`, as clauses like "@0/tile.h has changed".
std::vector<std::string> differences(const JobSummary& now, const JobSummary& before);

/// The first few of them, with semicolons between.
std::string show_differences(std::vector<std::string> clauses);

}  // namespace kiln::server
