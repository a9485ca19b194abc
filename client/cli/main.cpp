#include <algorithm>
#include <iostream>

#include <CLI/CLI.hpp>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"
#include "client/cli/warm.hpp"
#include "proto/wire/endpoint.hpp"

namespace kiln::cli {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", concat("kiln ", proto::release()));
    app_.require_subcommand(0, 1);
    app_.footer("Exit status: 0 done, 1 the request failed, 2 wrong usage, 3 no daemon.");
    add_shared_options(app_);
    add_run();
    add_compile();
    add_warm();
    add_command("list", "List the kernels that are served by name", [this] { list(invocation_); });
    add_target_options(add_command("features", "Show which KILN_HAS_* macros a target has",
                                   [this] { features(invocation_, request_); }));
    add_cache();
    add_tune();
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
    } catch (const CLI::ExtrasError& error) {
      app_.exit(CLI::ValidationError(error.what() + advice_on_extras()));
      return wrong_usage;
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
      after_dashes_.assign(dashes + 1, words.end());
      words.erase(dashes, words.end());
    }
    if (!words.empty() && words.front() == "help") {
      words.erase(words.begin());
      words.emplace_back("--help");
    }
    std::ranges::reverse(words);  // CLI11 takes them last first.
    app_.parse(words);
    if (!action_) throw CLI::ValidationError("A command is required");
    if (app_.got_subcommand("run")) {
      if (after_dashes_.empty())
        throw CLI::ValidationError("Name a program, as in: kiln run -- python train.py");
      return;
    }
    request_.flags = after_dashes_;
    if (!request_.flags.empty() && what_.empty() && warm_.what.empty() && !warm_.all)
      throw CLI::ValidationError("Compiler flags after -- need a name or a file to compile");
  }

  [[nodiscard]] std::string advice_on_extras() const {
    const std::vector<std::string> extras = app_.remaining(true);
    if (extras.empty()) return {};
    if (app_.got_subcommand("compile") || app_.got_subcommand("warm"))
      return extras.front().starts_with('-') ? ". Compiler flags follow --." : "";
    if (app_.got_subcommand("run")) return ". The program follows --.";
    if (!app_.get_subcommands().empty()) return {};
    std::vector<std::string> commands;
    for (const CLI::App* command : app_.get_subcommands({}))
      commands.push_back(command->get_name());
    return '.' + did_you_mean(extras.front(), commands);
  }

  CLI::App& add_command(const char* name, const char* help, std::function<void()> action,
                        CLI::App* parent = nullptr) {
    CLI::App& command = *(parent != nullptr ? *parent : app_).add_subcommand(name, help);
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
          ->check([](const std::string& text) {
            return CLI::Number(text).empty() ? "" : text + " is not a number of seconds";
          })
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
    add_without(command);
  }

  void add_without(CLI::App& command) {
    add_list(command, "--without", "FEATURE", request_.without,
             "Turn a feature off, with those that need it")
        ->delimiter(',');
  }

  void add_run() {
    CLI::App& command =
        add_command("run", "Run a program, with its NVRTC calls served from Kiln's cache",
                    [this] { status_ = run_program(invocation_, after_dashes_, prints_stats_); });
    command.footer("The program follows --, as in: kiln run -- python train.py");
    command.add_flag("--stats", prints_stats_, "At the end, say what was served and what was not");
    add_command("env", "Print the variables that do what `kiln run` does, for eval in a shell",
                [this] { print_environment(invocation_); });
  }

  void add_compile() {
    CLI::App& command =
        add_command("compile", "Compile a file, or a library kernel by name", [this] {
          request_.source = Source::file_or_library(what_);
          inputs_.insert(inputs_.begin(), what_);
          compile(invocation_, inputs_, request_, output_);
        });
    command.footer(
        "Compiler flags follow --, as in: kiln compile scale.cu -- --use_fast_math -std=c++20");
    command
        .add_option("what", what_,
                    "A file if it has a slash or the ending of a source or an object, else a name")
        ->type_name("")
        ->required();
    add_target_options(command);
    add_compile_options(command);
    command.add_option("-o,--output", output_, "Write the code here")->type_name("FILE");
  }

  void add_compile_options(CLI::App& command) {
    add_list(command, "--kernel", "EXPR", request_.kernels,
             "A kernel as C++ names it, such as 'gemm<float, 128>' [all but templates]");
    add_list(command, "-I", "DIR", request_.include_dirs, "Search this folder for headers");
    add_list(command, "-D", "NAME[=VALUE]", request_.defines,
             "Define a macro, or set a library kernel's parameter");
    command
        .add_option("--toolchain", request_.toolchain,
                    "Use this CUDA version, such as 12.9 [the newest that fits]")
        ->type_name("VERSION");
    command
        .add_option("--compiler", request_.compiler,
                    "auto gives NVRTC what it reads as nvcc would, and nvcc the rest [auto]")
        ->type_name("auto|nvrtc|nvcc")
        ->check(CLI::IsMember({"auto", "nvrtc", "nvcc"}).description(""));
    command
        .add_option_function<std::vector<std::string>>(
            "--link", [this](const std::vector<std::string>& files) { add_linked(files); },
            "Link this source or object in")
        ->type_name("FILE")
        ->allow_extra_args(false);
    command.add_flag_callback(
        "--no-lto", [this] { request_.lto = false; },
        "Link machine code, with no inlining across files");
    command
        .add_option("--emit", request_.emit, "An object for a later link, or code to load [code]")
        ->type_name("code|ltoir|relocatable")
        ->check(CLI::IsMember({"code", "ltoir", "relocatable"}).description(""));
    command.add_flag_callback(
        "--strict", [this] { request_.strict = true; },
        "Take the source and the flags in NVRTC's own dialect, with nothing added");
    command.add_flag_callback(
        "--no-prune", [this] { request_.prune = false; },
        "Keep the compiler's own code, with the library variables that nothing uses");
  }

  void add_linked(const std::vector<std::string>& files) {
    for (const std::string& file : files) {
      if (file.empty()) throw CLI::ValidationError("--link needs a file");
      request_.link.push_back(Source::file(file));
      inputs_.push_back(file);
    }
  }

  void add_warm() {
    CLI::App& command =
        add_command("warm", "Compile many kernels ahead of time, into the cache or a bundle",
                    [this] { status_ = warm(invocation_, warm_, request_); });
    command.add_option("what", warm_.what, "Files and names; with --all, libraries too")
        ->type_name("");
    command.add_flag("--all", warm_.all,
                     "Every listed value of each parameter, for the named libraries and kernels or "
                     "else for all");
    add_list(command, "--replay", "FILE", warm_.recordings,
             "The requests that `kilnd --record` kept");
    add_list(command, "--target", "TARGET,...", warm_.targets,
             "What to compile for [the recorded ones, or the daemon's GPU]")
        ->delimiter(',');
    add_without(command);
    add_compile_options(command);
    command.add_option("-o,--output", warm_.output, "Write a bundle for `kilnd --bundle`")
        ->type_name("FILE");
    command.parse_complete_callback([this] {
      if (!warm_.what.empty() || warm_.all) return;
      if (warm_.recordings.empty())
        throw CLI::ValidationError("Say what to warm: names, files, --all or --replay");
      if (!request_.kernels.empty() || !request_.include_dirs.empty() ||
          !request_.defines.empty() || !request_.link.empty() || !request_.emit.empty() ||
          !request_.lto || request_.strict || !request_.prune) {
        throw CLI::ValidationError(
            "--kernel, -I, -D, --link, --emit, --no-lto, --strict and --no-prune do not apply to "
            "recorded requests");
      }
    });
  }

  void add_cache() {
    using Action = proto::CacheAction;
    CLI::App& group = *app_.add_subcommand("cache", "List, check or shrink the disk cache")
                           ->require_subcommand(1);
    add_shared_options(group);
    const auto add = [&](const char* name, Action action, const char* help) -> CLI::App& {
      const auto run_it = [this, action] {
        cache_.action = action;
        status_ = cache(invocation_, cache_);
      };
      return add_command(name, help, run_it, &group);
    };
    add("ls", Action::list, "List the entries, the most recently used first").alias("list");
    add("verify", Action::verify, "Check every entry, and remove the damaged ones");
    CLI::App& prune = add("prune", Action::prune, "Remove the least recently used entries");
    add("clear", Action::clear, "Remove every entry");

    const auto add_bound = [&](const char* flag, auto& bound, auto parse_it, const char* help) {
      const auto set = [&bound, parse_it, flag](const std::string& text) {
        try {
          bound = parse_it(text);
        } catch (const Error& error) {
          throw CLI::ValidationError(flag, error.what());
        }
      };
      return prune.add_option_function<std::string>(flag, set, help);
    };
    add_bound("--max-size", cache_.max_bytes, parse_size, "Leave at most so much, as 2G")
        ->type_name("SIZE");
    add_bound("--max-age", cache_.max_seconds, parse_age,
              "Remove what has been unused for so long, as 30d")
        ->type_name("AGE");
    prune.parse_complete_callback([this] {
      if (cache_.max_bytes < 0 && cache_.max_seconds < 0)
        throw CLI::ValidationError("Give --max-size or --max-age");
    });
  }

  void add_tune() {
    CLI::App& group =
        *app_.add_subcommand("tune", "List or clear tuning decisions")->require_subcommand(1);
    add_shared_options(group);
    const auto add = [&](const char* name, proto::TuneAction action,
                         const char* help) -> CLI::App& {
      const auto run_it = [this, action] {
        tune_.action = action;
        tune(invocation_, tune_);
      };
      CLI::App& command = add_command(name, help, run_it, &group);
      command.add_option("name", tune_.name, "A key, a file's name or a kernel [all]")
          ->check([](const std::string& given) { return given.empty() ? "It is empty." : ""; })
          ->type_name("");
      return command;
    };
    add("ls", proto::TuneAction::list, "List the decisions, or show one with its trials")
        .alias("list");
    add("clear", proto::TuneAction::clear, "Remove decisions, so that they are made again");
  }

  CLI::App app_{"Asks the Kiln daemon for CUDA kernels, starting it if need be.", "kiln"};
  std::function<void()> action_;
  int status_ = done;
  std::vector<std::string> after_dashes_;
  bool prints_stats_ = false;
  Invocation invocation_;
  Request request_{.source = Source::text("")};
  std::string what_;
  std::vector<std::string> inputs_;
  std::string output_;
  WarmOrder warm_;
  proto::CacheRequest cache_;
  proto::TuneRequest tune_;
};

}  // namespace
}  // namespace kiln::cli

int main(int argc, char** argv) try {
  return kiln::cli::CommandLine().run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  kiln::cli::print_message(error.what());
  return kiln::cli::request_failed;
}
