#pragma once

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "server/target/toolchain.hpp"

namespace kiln::server {

/// The daemon's toolchains, in order of preference. Thread-safe.
class Toolchains {
 public:
  struct State {
    std::vector<ToolchainPtr> usable;
    std::vector<std::string> problems;  ///< One for each toolkit that was found and is not usable.
  };

  /// Finds and identifies the toolkits under `prefixes`.
  explicit Toolchains(std::vector<std::string> prefixes);

  [[nodiscard]] std::shared_ptr<const State> state() const;

  /// Looks again, unless `stale` has been replaced already.
  void replace(const Toolchain& stale);

 private:
  void search();

  std::vector<std::string> prefixes_;
  std::mutex searching_;
  mutable std::mutex mutex_;
  std::shared_ptr<const State> state_;
};

}  // namespace kiln::server
