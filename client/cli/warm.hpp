#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/cli/commands.hpp"
#include "client/internal/internal.hpp"

namespace kiln::cli {

/// The arguments of `kiln warm`.
struct WarmOrder {
  std::vector<std::string> what;
  bool all = false;
  std::vector<std::string> recordings;
  std::vector<std::string> targets;
  std::string output;
};

/// One compile of a warm-up.
struct WarmTask {
  std::string label;  ///< "reduce TYPE=float for sm_90a".
  std::optional<client::internal::PendingCompile>
      call;  ///< Nothing if it is skipped or has failed already.
  std::optional<Error> error = {};
  char recorded_as = 0;  ///< Its kind of record, if it is from a recording.
};

/// Everything that `order` stands for. `options` holds what applies to each name and file.
/// Throws Error for a bad target or recording.
std::vector<WarmTask> plan_warm_up(const Client& client, const WarmOrder& order,
                                   const Request& options, proto::GathererPool& gatherers);

ExitStatus warm(const Invocation& invocation, const WarmOrder& order, const Request& options);

}  // namespace kiln::cli
