#include "tests/support/daemon.hpp"

#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <iostream>

#include "base/file.hpp"
#include "proto/wire/endpoint.hpp"

namespace kiln::test {
namespace {

// A new cache costs a daemon a second, to hash the toolkits. So the tests hand on the digests that
// a cache remembers, which a daemon trusts only while the files are unchanged.
void copy_digests(const std::string& from, const std::string& to) try {
  std::error_code absent;
  for (const auto& file : std::filesystem::directory_iterator(from, absent)) {
    make_private_folders(to);
    write_file(to / file.path().filename(), read_file(file.path(), 1024).bytes);
  }
} catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next daemon is only slower.
}

// Whether the daemon was given no flag, and no variable but those that every daemon gets.
bool has_usual_toolkits(const Words& command, const Words& environment) {
  return command == Words{built("bin/kilnd")} && environment.back().starts_with("TMPDIR=");
}

}  // namespace

Daemon::Daemon(Words flags, Words environment, const std::string& kilnd)
    : flags_(std::move(flags)), environment_(std::move(environment)) {
  make_private_folders(temp_dir());
  const std::string digests = cache_dir() + "/toolchains";
  copy_digests(built("tests/digests"), digests);
  // As variables, so that a test's own flags and variables override them. The idle limit ends a
  // daemon whose test was killed.
  environment_.insert(environment_.begin(),
                      {"KILN_SOCKET=" + socket(), "KILN_CACHE_DIR=" + cache_dir(), "KILN_JOBS=2",
                       "KILN_LOG_LEVEL=debug", "KILN_IDLE_EXIT=600", "TMPDIR=" + temp_dir()});
  flags_.insert(flags_.begin(), kilnd);
  start();
  if (has_usual_toolkits(flags_, environment_)) copy_digests(digests, built("tests/digests"));
}

Daemon::~Daemon() {
  // Those of nvcc come only with its first compile.
  if (has_usual_toolkits(flags_, environment_))
    copy_digests(cache_dir() + "/toolchains", built("tests/digests"));
#ifdef __SANITIZE_ADDRESS__
  // Leaks are looked for at exit. The second signal cancels the compiles.
  if (program_->pid() > 0) {
    for (const int signal : {SIGCONT, SIGTERM, SIGINT}) ::kill(program_->pid(), signal);
    EXPECT_TRUE(eventually([&] { return !program_->is_running(); }));
  }
#endif
  if (::testing::Test::HasFailure()) std::cerr << "The daemon's log:\n" << program_->err_so_far();
}

Client Daemon::client() const {
  return Client({.socket = socket(),
                 .timeout = std::chrono::minutes(2),
                 .connect_timeout = std::chrono::minutes(1)});
}

Words Daemon::command(const Words& arguments) const {
  Words words = {built("bin/kiln"), "--socket", socket()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

bool Daemon::wait_for_log(std::string_view text, int times) const {
  return eventually([&] {
    const std::string log = program_->err_so_far();
    int count = 0;
    for (auto at = log.find(text); at != std::string::npos; at = log.find(text, at + 1)) ++count;
    return count >= times;
  });
}

Finished Daemon::stop() {
  if (program_->is_running()) ::kill(program_->pid(), SIGTERM);
  return program_->wait();
}

void Daemon::kill() {
  if (program_->is_running()) ::kill(program_->pid(), SIGKILL);
  program_->wait();
}

void Daemon::start() {
  program_ = std::make_unique<Program>(flags_, environment_);
  if (!eventually([&] { return proto::try_connect(socket()) || !program_->is_running(); }) ||
      !program_->is_running()) {
    throw std::runtime_error("kilnd did not start: " + program_->err_so_far());
  }
  std::ignore = stats();
}

void Daemon::restart() {
  stop();
  start();
}

}  // namespace kiln::test
