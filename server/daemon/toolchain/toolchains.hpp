#pragma once

#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "server/daemon/toolchain/toolchain.hpp"

namespace kiln::server {

/// The daemon's toolchains, in order of preference. Thread-safe.
class Toolchains {
 public:
  struct State {
    std::vector<ToolchainPtr> usable;
    std::vector<std::string> problems;  ///< One for each toolkit that was found and is not usable.

    friend bool operator==(const State&, const State&) = default;
  };

  /// Finds and identifies the toolkits under `named`, and with `search` in the usual places too.
  Toolchains(std::vector<std::string> named, bool search, std::string memo_folder);

  [[nodiscard]] std::shared_ptr<const State> state() const;

  /// Looks again, unless `stale` has been replaced already.
  void replace(const Toolchain& stale);

  /// Looks again if toolkits have been installed or removed, and gives the state after that. It
  /// is the same object unless something has changed.
  std::shared_ptr<const State> find_new();

  /// Whether `state` may no longer describe the files, so that `refresh` must come before a hit. It
  /// usually costs one system call.
  [[nodiscard]] bool may_be_stale();
  void refresh();

 private:
  struct Broken {
    Toolkit toolkit;
    std::vector<std::optional<FileStamp>> stamps;  // Of its libraries, when it failed.
    std::string problem;
    bool may_pass = false;  // The fault was not theirs, so each check tries it again.
  };

  [[nodiscard]] std::vector<Toolkit> installed(FolderWatch* watch);
  [[nodiscard]] bool has_one_to_retry() const;
  [[nodiscard]] bool has_others_installed(FolderWatch* watch);
  [[nodiscard]] std::vector<ToolchainPtr> identify_each(bool forgives_crashes);
  void renew_state();
  void watch_each_file();
  void identify();

  std::vector<std::string> named_;
  bool search_;
  std::string memo_folder_;
  std::vector<Toolkit> toolkits_;  // Those that `state_` was made from.
  std::vector<Broken> broken_;
  FolderWatch watch_;
  bool was_blind_ = false;
  std::atomic<Deadline> next_check_;  // For the changes that `watch_` cannot tell of.
  std::mutex searching_;
  mutable std::mutex mutex_;
  std::shared_ptr<const State> state_ = std::make_shared<const State>();
  std::jthread starter_;  // Last, so that it ends before what it uses.
};

}  // namespace kiln::server
