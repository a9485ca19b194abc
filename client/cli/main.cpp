#include <algorithm>
#include <iostream>

#include <CLI/CLI.hpp>

#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"
#include "proto/text.hpp"
#include "proto/wire/endpoint.hpp"

namespace kiln::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", proto::concat("kiln ", proto::release()));
    app_.require_subcommand(0, 1);
    app_.footer("Exit status: 0 done, 1 the request failed, 2 wrong usage, 3 no daemon.");
    add_shared_options(app_);
    add_compile();
    add_command("list", "List the kernels that are served by name", [this] { list(invocation_); });
    add_target_options(add_command("features", "Show which KILN_HAS_* macros a target has",
                                   [this] { features(invocation_, request_); }));
    add_command("stats", "Show the daemon's counters", [this] { stats(invocation_); });
    add_command("doctor", "Check the GPUs, the toolchains and the cache, and say what to mend",
                [this] { status_ = doctor(invocation_); });
    add_command("ping", "Check that a daemon is running, without starting one",
                [this] { ping(invocation_); });
    add_command("stop", "Let the daemon finish its compiles, and wait for it to exit",
                [this] { stop(invocation_); });
  }

  int run(std::vector<std::string> words) {
    try {
      parse(std::move(words));
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? done : wrong_usage;
    }
    try {
      action_();
      if (!std::cout.flush()) throw Error(ErrorCode::internal, "Cannot write to standard output.");
      return status_;
    } catch (const Error& error) {
      print_error(error, invocation_.json);
      return error.code() == ErrorCode::no_daemon ? no_daemon : request_failed;
    }
  }

 private:
  void parse(std::vector<std::string> words) {
    if (const auto dashes = std::ranges::find(words, "--"); dashes != words.end()) {
      request_.flags.assign(dashes + 1, words.end());
      words.erase(dashes, words.end());
    }
    std::ranges::reverse(words);  // CLI11 takes them last first.
    app_.parse(words);
    if (!action_) throw CLI::ValidationError("A command is required");
    if (!request_.flags.empty() && what_.empty())
      throw CLI::ValidationError("Only `kiln compile` takes compiler flags after --");
  }

  CLI::App& add_command(const char* name, const char* help, std::function<void()> action) {
    CLI::App& command = *app_.add_subcommand(name, help);
    command.callback([this, chosen = std::move(action)] { action_ = chosen; });
    add_shared_options(command);
    return command;
  }

  void add_shared_options(CLI::App& command) {
    const auto add_seconds = [&](const char* flag, std::optional<std::chrono::milliseconds>& place,
                                 const char* help) {
      const auto set = [&place](double seconds) {
        place =
            std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
      };
      command.add_option_function<double>(flag, set, help)
          ->type_name("SECONDS")
          ->check(CLI::Range(0.0, 1e8).description(""));
    };
    command.add_flag_callback(
        "--json", [this] { invocation_.json = true; }, "Print the result as JSON");
    command.add_option("--socket", invocation_.client.socket, "The daemon's socket (KILN_SOCKET)")
        ->type_name("PATH");
    add_seconds("--timeout", invocation_.client.timeout,
                "Give up after so long (KILN_TIMEOUT) [600]");
    add_seconds("--connect-timeout", invocation_.client.connect_timeout,
                "Wait so long for a daemon to appear (KILN_CONNECT_TIMEOUT) [10]");
  }

  static CLI::Option* add_list(CLI::App& command, const char* flag, const char* type,
                               std::vector<std::string>& values, const char* help) {
    return command.add_option(flag, values, help)->type_name(type)->allow_extra_args(false);
  }

  void add_target_options(CLI::App& command) {
    command
        .add_option("--target", request_.target,
                    "sm_90a, or compute_75 for PTX [native: the daemon's GPU]")
        ->type_name("TARGET");
    add_list(command, "--without", "FEATURE", request_.without,
             "Turn a feature off, with those that need it")
        ->delimiter(',');
  }

  void add_compile() {
    CLI::App& command =
        add_command("compile", "Compile a file, or a library kernel by name", [this] {
          request_.source = source_for(what_);
          compile(invocation_, what_, request_, output_);
        });
    command.footer(
        "Compiler flags follow --, as in: kiln compile scale.cu -- --use_fast_math -std=c++20");
    command
        .add_option("what", what_, "A file if it has a slash or ends in .cu or .cuh, else a name")
        ->type_name("")
        ->required();
    add_target_options(command);
    add_list(command, "--kernel", "EXPR", request_.kernels,
             "A kernel as C++ names it, such as 'gemm<float, 128>' [all but templates]");
    add_list(command, "-I", "DIR", request_.include_dirs, "Search this folder for headers");
    add_list(command, "-D", "NAME[=VALUE]", request_.defines,
             "Define a macro, or set a library kernel's parameter");
    command
        .add_option("--toolchain", request_.toolchain,
                    "Use this NVRTC, such as 12.9 [the newest that fits]")
        ->type_name("VERSION");
    command.add_option("-o,--output", output_, "Write the cubin or PTX here")->type_name("FILE");
  }

  CLI::App app_{"Asks the Kiln daemon for CUDA kernels, starting it if need be.", "kiln"};
  std::function<void()> action_;
  ExitStatus status_ = done;
  Invocation invocation_;
  Request request_{.source = Source::text("")};
  std::string what_;
  std::string output_;
};

}  // namespace
}  // namespace kiln::cli

int main(int argc, char** argv) try {
  return kiln::cli::CommandLine().run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  kiln::cli::print_message(error.what());
  return kiln::cli::request_failed;
}
