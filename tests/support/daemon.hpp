#pragma once

#include <memory>

#include <kiln/kiln.hpp>

#include "tests/support/program.hpp"

namespace kiln::test {

/// A real kilnd, with a socket and a cache of its own. If the test fails, its log is printed.
class Daemon {
 public:
  /// Returns once it answers.
  explicit Daemon(Words flags = {}, Words environment = {},
                  const std::string& kilnd = built("bin/kilnd"));
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon();

  /// A new client, which has seen no file yet.
  [[nodiscard]] Client client() const;

  /// The `kiln` command, on this daemon's socket.
  [[nodiscard]] Words command(const Words& arguments) const;
  [[nodiscard]] Finished kiln(const Words& arguments, const std::string& folder = ".") const {
    return run(command(arguments), {}, folder);
  }

  [[nodiscard]] Stats stats() const { return client().stats(); }

  /// Waits until the log holds `text` so many times. False if it never does.
  [[nodiscard]] bool wait_for_log(std::string_view text, int times = 1) const;

  /// Sends SIGTERM and waits.
  Finished stop();

  /// Sends SIGKILL and waits.
  void kill();

  /// Starts it again after `stop` or a kill, on the same socket and cache.
  void start();
  void restart();

  [[nodiscard]] Program& program() const { return *program_; }
  [[nodiscard]] std::string socket() const { return home_.path("socket"); }
  [[nodiscard]] std::string cache_dir() const { return home_.path("cache"); }
  [[nodiscard]] std::string temp_dir() const { return home_.path("tmp"); }

 private:
  TempDir home_;
  Words flags_;
  Words environment_;
  std::unique_ptr<Program> program_;
};

}  // namespace kiln::test
