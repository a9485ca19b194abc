#include <algorithm>
#include <chrono>
#include <iostream>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"
#include "client/internal/internal.hpp"

namespace kiln::cli {
namespace {

using Table = std::vector<std::vector<std::string>>;

constexpr std::int64_t microseconds_in_a_second = 1'000'000;

std::size_t count_skipped(const proto::Decision& decision) {
  return static_cast<std::size_t>(std::ranges::count_if(
      decision.trials, [](const auto& trial) { return trial->outcome != proto::Outcome::timed; }));
}

// A lost trial's detail is the problem that was being tuned.
std::string detail_of(const proto::Decision& decision, const proto::Trial& trial) {
  return printable(trial.outcome == proto::Outcome::lost && decision.winner < 0
                       ? concat("Its process ended while tuning for (", trial.detail, ").")
                       : trial.detail);
}

Json trial_as_json(const proto::Decision& decision, const proto::Trial& trial) {
  Json config = Json::object();
  for (std::size_t i = 0; i < trial.values.size(); ++i)
    config[printable(decision.names[i])] = printable(trial.values[i]);
  return {{"config", config},
          {"outcome", fb::EnumNameOutcome(trial.outcome)},
          {"microseconds", trial.microseconds},
          {"runs", trial.runs},
          {"detail", detail_of(decision, trial)}};
}

Json decision_as_json(const proto::StoredDecision& stored, const proto::Decision& decision) {
  const proto::Trial* winner = proto::winner_of(decision);
  Json trials = Json::array();
  for (const auto& trial : decision.trials) trials.push_back(trial_as_json(decision, *trial));
  return {{"key", stored.key},
          {"kernel", printable(decision.kernel)},
          {"gpu", printable(decision.gpu)},
          {"problem", printable(decision.problem)},
          {"origin", to_string(static_cast<Origin>(stored.origin))},
          {"made", decision.made / microseconds_in_a_second},
          {"seconds", decision.seconds},
          {"candidates", decision.candidates},
          {"winner", winner != nullptr ? trial_as_json(decision, *winner) : Json()},
          {"trials", trials}};
}

std::vector<std::string> decision_as_row(const proto::StoredDecision& stored,
                                         const proto::Decision& decision) {
  const auto now = std::chrono::system_clock::to_time_t(std::chrono::system_clock::now());
  const proto::Trial* winner = proto::winner_of(decision);
  return {stored.key.substr(0, 12),
          decision.kernel,
          winner != nullptr ? decision.problem : "(any)",
          decision.gpu,
          static_cast<Origin>(stored.origin) == Origin::bundle
              ? "bundled"
              : show_seconds(now - (decision.made / microseconds_in_a_second)) + " ago",
          winner != nullptr ? concat(decision.trials.size(), '/', decision.candidates) : "-",
          concat(count_skipped(decision)),
          winner != nullptr ? proto::show_microseconds(winner->microseconds) : "-",
          winner != nullptr ? proto::show_config(decision, *winner) : "(faults to skip)"};
}

// The fastest first, and then those that were skipped.
void print_trials(const proto::Decision& decision) {
  std::vector<const proto::Trial*> trials;
  trials.reserve(decision.trials.size());
  for (const auto& trial : decision.trials) trials.push_back(trial.get());
  std::ranges::stable_sort(trials, {}, [](const proto::Trial* trial) {
    return std::pair(trial->outcome, trial->microseconds);
  });
  Table rows = {{"CONFIGURATION", "TIME", "RUNS", "NOTE"}};
  for (const proto::Trial* trial : trials) {
    const bool was_timed = trial->outcome == proto::Outcome::timed;
    std::string note = trial == proto::winner_of(decision) ? "chosen" : "";
    if (!was_timed)
      note = concat(fb::EnumNameOutcome(trial->outcome), ": ", detail_of(decision, *trial));
    rows.push_back({proto::show_config(decision, *trial),
                    was_timed ? proto::show_microseconds(trial->microseconds) : "-",
                    concat(trial->runs), note});
  }
  std::cout << '\n';
  print_table(rows);
}

}  // namespace

void tune(const Invocation& invocation, const proto::TuneRequest& request) {
  const auto reply =
      proto::expect<proto::TuneReply>(client::internal::ask(invocation.client, request));
  if (reply.decisions.empty() && !request.name.empty()) {
    throw Error(
        ErrorCode::not_found,
        concat("No decision", request.action == proto::TuneAction::clear ? " outside a bundle" : "",
               " has the key or the kernel '", printable(request.name),
               "'. `kiln tune ls` shows them all."));
  }
  const std::size_t count = reply.decisions.size();
  if (request.action == proto::TuneAction::clear) {
    if (invocation.json) return print({{"removed", count}});
    std::cout << "Removed " << count << (count == 1 ? " decision.\n" : " decisions.\n");
    return;
  }

  Json objects = Json::array();
  Table rows = {{"KEY", "KERNEL", "PROBLEM", "GPU", "MADE", "TRIED", "SKIPPED", "TIME", "WINNER"}};
  for (const auto& stored : reply.decisions) {
    const proto::Decision decision = proto::decode_decision(stored->decision);
    if (invocation.json) objects.push_back(decision_as_json(*stored, decision));
    rows.push_back(decision_as_row(*stored, decision));
  }
  if (invocation.json) return print({{"decisions", objects}});
  print_table(rows);
  if (count == 1 && !request.name.empty())
    print_trials(proto::decode_decision(reply.decisions.front()->decision));
}

}  // namespace kiln::cli
