#pragma once

#include <cstdint>
#include <string>

#include <kiln/kiln.hpp>

#include "proto/wire/messages.hpp"

/// Each command prints its result on standard output and its messages on standard error, and
/// throws Error if it fails.
namespace kiln::cli {

enum ExitStatus : std::uint8_t { done = 0, request_failed = 1, wrong_usage = 2, no_daemon = 3 };

/// What every command takes.
struct Invocation {
  ClientOptions client;
  bool json = false;
};

/// `inputs` are the request's source and what it links, as they were typed. `output` is where to
/// write the code; empty for nowhere.
void compile(const Invocation& invocation, const std::vector<std::string>& inputs,
             const Request& request, const std::string& output);

/// Becomes `command`. With `prints_stats` it waits for that instead, and gives its exit status.
int run_program(const Invocation& invocation, const std::vector<std::string>& command,
                bool prints_stats);
void print_environment(const Invocation& invocation);

void list(const Invocation& invocation);
void features(const Invocation& invocation, const Request& request);
void stats(const Invocation& invocation);
void tune(const Invocation& invocation, const proto::TuneRequest& request);
void ping(const Invocation& invocation);
void stop(const Invocation& invocation);

/// Problems are their result, so they give a status for them and do not throw.
ExitStatus doctor(const Invocation& invocation);
ExitStatus cache(const Invocation& invocation, const proto::CacheRequest& request);

}  // namespace kiln::cli
