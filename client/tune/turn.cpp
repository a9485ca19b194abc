#include "client/tune/turn.hpp"

#include <algorithm>
#include <thread>

#include "base/text.hpp"

namespace kiln::client::tune {

proto::TuneReply Turn::ask(proto::TuneAction action, const proto::Decision& decision) {
  proto::TuneRequest request;
  request.action = action;
  request.decision = proto::encode_decision(decision);
  request.patience_ms =
      static_cast<std::uint32_t>(std::min<std::int64_t>(patience_.count(), UINT32_MAX));
  return proto::expect<proto::TuneReply>(connection_.ask(address_, request, address_.timeout));
}

proto::Decision Turn::question_with(const proto::Trial& trial) const {
  proto::Decision question = question_;
  question.trials.push_back(std::make_unique<proto::Trial>(trial));
  return question;
}

// A holder that has lost its turn searches on, since the first decision to be stored stands.
bool Turn::claim(const proto::Decision& question) {
  last_claim_ = Clock::now();
  proto::TuneReply reply = ask(proto::TuneAction::claim, question);
  if (!reply.decisions.empty()) throw Overtaken(std::move(*reply.decisions.front()));
  if (reply.faults) faults_ = std::move(*reply.faults);
  return reply.has_turn;
}

// Asking less often as a wait grows keeps a fleet's load low.
void Turn::await(std::chrono::milliseconds limit, const std::function<void()>& while_waiting) {
  using namespace std::chrono_literals;
  const auto start = Clock::now();
  const Deadline deadline = deadline_after(limit);
  while (!claim(question_)) {
    if (Clock::now() > deadline) {
      throw Error(ErrorCode::deadline_exceeded,
                  concat("Another process has been tuning ", question_.kernel, " for over ",
                         limit.count(), " ms. Raise the budget, or KILN_TIMEOUT."));
    }
    while_waiting();
    std::this_thread::sleep_for(
        std::clamp<Clock::duration>((Clock::now() - start) / 32, 5ms, 100ms));
  }
}

void Turn::keep() {
  if (Clock::now() - last_claim_ > patience_ / 4)
    claim(running_ ? question_with(*running_) : question_);
}

void Turn::note_running(const std::vector<std::string>& values) {
  running_.emplace().values = values;
  claim(question_with(*running_));
}

void Turn::note_survived() {
  running_.reset();
  claim(question_);
}

void Turn::report(const proto::Trial& trial) {
  ask(proto::TuneAction::report, question_with(trial));
}

proto::StoredDecision Turn::decide(const proto::Decision& decision) {
  proto::TuneReply reply = ask(proto::TuneAction::decide, decision);
  if (reply.decisions.empty()) throw Error(ErrorCode::protocol, "The daemon kept no decision.");
  return std::move(*reply.decisions.front());
}

}  // namespace kiln::client::tune
