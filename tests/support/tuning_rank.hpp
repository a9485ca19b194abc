#pragma once

#include "tests/support/daemon.hpp"

namespace kiln::test {

/// Starts tests/fake_driver/tuning_rank.cpp. `space` has each candidate's time, and its fake::Act.
inline std::unique_ptr<Program> start_rank(const Daemon& daemon,
                                           const std::vector<std::pair<int, int>>& space,
                                           int run_limit_ms = 60'000) {
  Words command = {built("tests/tuning_rank"), std::to_string(run_limit_ms)};
  for (const auto& [time, act] : space)
    command.insert(command.end(), {std::to_string(time), std::to_string(act)});
  return std::make_unique<Program>(command, Words{"KILN_SOCKET=" + daemon.socket(),
                                                  "FAKE_CUDA_GPUS=90", "CUDA_VISIBLE_DEVICES=all"});
}

/// Whether it comes to be stopped, as a candidate that freezes leaves it.
[[nodiscard]] inline bool freezes(const Program& rank) {
  return eventually([&] {
    return read_text("/proc/" + std::to_string(rank.pid()) + "/stat").find(") T ") !=
           std::string::npos;
  });
}

[[nodiscard]] inline bool waits_for_another(const Program& rank) {
  return eventually([&] { return rank.err_so_far().starts_with("Another process is tuning"); });
}

}  // namespace kiln::test
