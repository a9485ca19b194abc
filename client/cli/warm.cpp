#include "client/cli/warm.hpp"

#include <unistd.h>

#include <iomanip>
#include <iostream>

#include <nlohmann/json.hpp>

#include "base/descriptor.hpp"
#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"
#include "client/cli/output.hpp"
#include "client/cli/progress.hpp"
#include "client/internal/internal.hpp"
#include "proto/archive/archive.hpp"
#include "proto/archive/records.hpp"
#include "proto/values/diagnostics.hpp"

namespace kiln::cli {
namespace {

// Before the compiles, which can take minutes, and not after.
void check_output(const std::string& path) {
  const std::string folder(folder_of(absolute_path(path)));
  if (::access(folder.c_str(), W_OK) != 0)
    throw system_error("Cannot write " + path, ErrorCode::invalid_argument);
  const auto old = stamp_of(path);
  if (old && old->size > 0 && !proto::is_bundle(path)) {
    throw Error(ErrorCode::invalid_argument,
                concat(path, " exists and is not a bundle. Remove it, or name another --output."));
  }
}

class WarmUp {
 public:
  WarmUp(std::vector<WarmTask> tasks, bool for_bundle)
      : tasks_(std::move(tasks)),
        for_bundle_(for_bundle),
        progress_(std::in_place, tasks_.size()) {}

  void run(const ClientOptions& options) {
    std::vector<WarmTask*> open;
    for (WarmTask& task : tasks_) {
      if (task.error) {
        fail(task, *task.error);
      } else if (task.call) {
        open.push_back(&task);
      } else {
        ++skipped_;
        progress_->step(task.label, "skipped, since no variant suits the target", true);
      }
    }
    const auto request = [&](std::size_t index) {
      proto::CompileRequest message = open[index]->call.value().message();
      message.warming = true;
      message.for_bundle = for_bundle_;
      return message;
    };
    const auto reply = [&](std::size_t index, proto::Body body) {
      return take(*open[index], std::move(body));
    };
    client::internal::ask_all(options, open.size(), request, reply);
    seconds_ = progress_->seconds();
    progress_.reset();
  }

  void write_bundle(const std::string& path, const ClientOptions& options) {
    const std::size_t entries = records_.size();
    if (entries == 0)
      return print_message(concat("Nothing was built, so ", path, " was not written."));
    if (has_failures() && proto::is_bundle(path))
      return print_message(
          concat(path, " was left as it is, since the new bundle would be incomplete."));
    add_decisions(options);
    const std::size_t decisions = records_.size() - entries;
    const std::string bytes = proto::pack_bundle(std::move(records_));
    replace_file(path, bytes);
    bundle_ = {
        {"path", path}, {"entries", entries}, {"decisions", decisions}, {"bytes", bytes.size()}};
    bundle_line_ = concat(
        "Wrote ", printable(path), ": ", entries, entries == 1 ? " entry, " : " entries, ",
        decisions == 0 ? "" : concat(decisions, " tuning decision", decisions == 1 ? ", " : "s, "),
        show_bytes(bytes.size()), ".\n");
  }

  void report(bool json) const {
    if (json) {
      print({{"total", tasks_.size()},
             {"compiled", compiled_},
             {"cached", cached_},
             {"skipped", skipped_},
             {"failed", failures_.size()},
             {"seconds", seconds_},
             {"failures", failures_},
             {"bundle", bundle_}});
      return;
    }
    std::cout << compiled_ << " compiled, " << cached_ << " cached, " << skipped_ << " skipped, "
              << failures_.size() << " failed, in " << std::fixed << std::setprecision(1)
              << seconds_ << " s.\n";
    for (const Json& failure : failures_)
      std::cout << "Failed: " << failure.at("what").get<std::string>() << '\n';
    std::cout << bundle_line_;
  }

  [[nodiscard]] bool has_failures() const { return !failures_.empty(); }

 private:
  // False if the request must be sent again.
  bool take(WarmTask& task, proto::Body body) {
    std::vector<std::string> entries;
    if (auto* reply = std::get_if<proto::CompileReply>(&body)) {
      entries.swap(reply->bundle_entries);
      // A program may mean a compile to fail, so that result is kept like any other.
      const auto result = proto::decode_artifact(*reply->artifact).result;
      if (result && (result->status != 0 || !result->refusal.empty())) {
        keep(std::move(entries));
        ++skipped_;
        progress_->step(task.label,
                        result->refusal.empty()
                            ? "skipped, since it ends in an error, which is kept for the program"
                            : "skipped, since the program compiles it itself",
                        true);
        return true;
      }
    }
    try {
      const std::optional<Artifact> artifact = task.call.value().accept(std::move(body));
      keep(std::move(entries));
      if (!artifact) return false;
      keys_.insert(artifact->key());
      codes_.insert(fnv1a(artifact->code()));
      const bool compiled = artifact->origin() == Origin::compiled;
      ++(compiled ? compiled_ : cached_);
      progress_->step(task.label, compiled ? "compiled" : "cached", !compiled);
    } catch (const Error& error) {
      if (task.recorded_as == proto::record::miss && error.code() == ErrorCode::compile_failed) {
        ++skipped_;
        progress_->step(task.label,
                        "skipped, since it was recorded uncompiled and does not compile", true,
                        error.what());
      } else if (task.recorded_as == proto::record::step && proto::lacks_a_header(error.log())) {
        keep(std::move(entries));
        ++skipped_;
        progress_->step(task.label, "skipped, since it was recorded without one of its headers",
                        true);
      } else {
        fail(task, error);
      }
    }
    task.call.reset();
    return true;
  }

  // A decision serves only together with its first configuration and its winner.
  void add_decisions(const ClientOptions& options) {
    proto::TuneRequest request;
    request.action = proto::TuneAction::list;
    const proto::Body body = client::internal::ask(options, request);
    const auto* failure = std::get_if<proto::Failure>(&body);
    if (failure != nullptr && failure->code == ErrorCode::protocol)
      return;  // It is older than tuning.
    for (const auto& stored : proto::expect<proto::TuneReply>(body).decisions) {
      proto::Decision decision = proto::decode_decision(stored->decision);
      decision.revision.clear();  // The earlier decisions that lead to a revised one stay behind.
      if (decision.winner >= 0 && keys_.contains(decision.anchor) && codes_.contains(decision.code))
        records_.insert(
            {.kind = proto::record::decision, .bytes = proto::encode_decision(decision)});
    }
  }

  void keep(std::vector<std::string> entries) {
    for (std::string& entry : entries)
      records_.insert({.kind = proto::record::entry, .bytes = std::move(entry)});
  }

  void fail(const WarmTask& task, const Error& error) {
    failures_.push_back(
        {{"what", task.label}, {"code", to_string(error.code())}, {"message", error.what()}});
    progress_->step(task.label, "failed", true, error.what());
  }

  std::vector<WarmTask> tasks_;
  bool for_bundle_;
  std::optional<Progress> progress_;
  std::size_t compiled_ = 0;
  std::size_t cached_ = 0;
  std::size_t skipped_ = 0;
  Json failures_ = Json::array();
  double seconds_ = 0;
  std::set<proto::Record> records_;
  std::set<std::string> keys_;  // Of the artifacts, as are the digests of their code.
  std::set<std::uint64_t> codes_;
  Json bundle_;
  std::string bundle_line_;
};

}  // namespace

ExitStatus warm(const Invocation& invocation, const WarmOrder& order, const Request& options) {
  if (!order.output.empty()) check_output(order.output);
  proto::GathererPool gatherers;
  WarmUp warm_up(plan_warm_up(Client(invocation.client), order, options, gatherers),
                 !order.output.empty());
  warm_up.run(invocation.client);
  if (!order.output.empty()) warm_up.write_bundle(order.output, invocation.client);
  warm_up.report(invocation.json);
  return warm_up.has_failures() ? request_failed : done;
}

}  // namespace kiln::cli
