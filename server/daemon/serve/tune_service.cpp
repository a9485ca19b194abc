#include "server/daemon/serve/tune_service.hpp"

#include <algorithm>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>

#include "server/daemon/key/decision_key.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

void add_to(proto::TuneReply& reply, std::optional<proto::StoredDecision> decision) {
  if (decision)
    reply.decisions.push_back(std::make_unique<proto::StoredDecision>(std::move(*decision)));
}

}  // namespace

struct TuneService::Turn {
  Turn(asio::io_context& io, Caller first, proto::Decision asked)
      : holder(std::move(first)), question(std::move(asked)), alarm(io) {}

  void end() {
    question.trials.clear();
    has_ended = true;
    alarm.cancel();
  }

  Caller holder;
  proto::Decision question;  // Its trial is the one that the holder is running.
  asio::steady_timer alarm;
  Deadline due = Deadline::max();  // Set once the holder has been told that it has the turn.
  bool has_ended = false;
  std::shared_ptr<Decisions::Leases> leases;
};

TuneService::TuneService(asio::io_context& io, Resolver& resolver, Decisions& decisions)
    : io_(io), resolver_(resolver), decisions_(decisions) {}

TuneService::~TuneService() = default;

Async<proto::TuneReply> TuneService::serve(const proto::TuneRequest& request,
                                           const Caller& caller) {
  using enum proto::TuneAction;
  proto::TuneReply reply;
  if (request.action > clear)
    throw Error(ErrorCode::protocol, "This daemon does not know that tuning request.");
  if (request.action == describe) {
    if (auto space = resolver_.recipe_of(request.name).space)
      reply.space = std::make_unique<proto::Space>(*space);
    co_return reply;
  }
  if (request.action == list || request.action == clear) {
    const auto look = [&] {
      return decisions_.list(request.name, caller, request.action == clear);
    };
    for (auto& each : co_await run_on(tiers_, io_, caller, look)) add_to(reply, std::move(each));
    co_return reply;
  }

  const proto::Decision decision = proto::decode_decision(request.decision);
  if (request.action == claim)
    co_return co_await this->claim(decision, std::chrono::milliseconds(request.patience_ms),
                                   caller);
  const auto work = [&] {
    proto::TuneReply done;
    if (request.action == find) add_to(done, decisions_.find(decision, caller));
    if (request.action == report) decisions_.add_faults(decision, caller);
    if (request.action == decide) add_to(done, decisions_.decide(decision, caller));
    return done;
  };
  reply = co_await run_on(tiers_, io_, caller, work);
  if (Turn* turn = turn_of(decision, caller); turn != nullptr && request.action != find)
    turn->end();
  co_return reply;
}

// Null unless the caller's connection holds the turn.
TuneService::Turn* TuneService::turn_of(const proto::Decision& question,
                                        const Caller& caller) const {
  const auto found = turns_.find(Decisions::key_for(decision_key(question), caller));
  const bool is_held = found != turns_.end() && found->second->holder.gone == caller.gone &&
                       found->second->due != Deadline::max() && !found->second->has_ended;
  return is_held ? found->second.get() : nullptr;
}

Async<proto::TuneReply> TuneService::claim(proto::Decision question,
                                           std::chrono::milliseconds patience,
                                           const Caller& caller) {
  constexpr std::chrono::milliseconds max_patience = std::chrono::hours(1);
  proto::TuneReply reply;
  if (Turn* turn = turn_of(question, caller)) {
    turn->question = std::move(question);
    turn->due = Clock::now() + std::min(patience, max_patience);
    reply.has_turn = true;
    co_return reply;
  }

  const Digest key = Decisions::key_for(decision_key(question), caller);
  if (turns_.contains(key)) co_return reply;  // It ends as soon as there is a decision.
  if (std::ranges::count(turns_, caller.gone, [](auto& each) { return each.second->holder.gone; }) >
      0)
    throw Error(ErrorCode::invalid_argument, "A connection can hold only one turn.");
  Turn* const turn = (turns_[key] = std::make_unique<Turn>(io_, caller, std::move(question))).get();
  std::exception_ptr failure;
  try {
    co_await begin(*turn, reply);
  } catch (...) {
    failure = std::current_exception();
  }
  turn->due = Clock::now() + std::min(patience, max_patience);
  if (!reply.has_turn) turn->end();
  if (turn->leases) {
    asio::co_spawn(io_, see_out(key, turn), asio::detached);
  } else {
    turns_.erase(key);
  }
  if (failure) std::rethrow_exception(failure);
  co_return reply;
}

// Another daemon stores its decision and then gives up its leases, so this looks on both sides of
// taking them.
Async<> TuneService::begin(Turn& turn, proto::TuneReply& reply) {
  const auto is_decided = [&] {
    add_to(reply, decisions_.find(turn.question, turn.holder));
    return !reply.decisions.empty();
  };
  const auto take_leases = [&] {
    turn.leases =
        decisions_.lease(Decisions::key_for(decision_key(turn.question), turn.holder), turn.holder);
    if (!turn.leases || is_decided()) return false;
    if (auto faults = decisions_.faults(turn.question, turn.holder))
      reply.faults = std::make_unique<proto::StoredDecision>(std::move(*faults));
    return true;
  };
  if (co_await run_on(tiers_, io_, turn.holder, is_decided)) co_return;
  reply.has_turn = co_await run_on(leases_, io_, turn.holder, take_leases);
  if (reply.has_turn)
    log::debug("Process ", turn.holder.client_id.process, " tunes ", turn.question.kernel);
}

// The next holder must find what this one was running when it died.
Async<> TuneService::see_out(Digest key, Turn* turn) {
  {
    const std::stop_callback on_leaving(turn->holder.gone, [&] { turn->alarm.cancel(); });
    while (!turn->has_ended && !turn->holder.gone.stop_requested() && Clock::now() < turn->due) {
      boost::system::error_code woken;
      turn->alarm.expires_at(turn->due);
      co_await turn->alarm.async_wait(asio::redirect_error(asio::use_awaitable, woken));
    }
  }
  if (!std::exchange(turn->has_ended, true)) {
    log::info("Process ", turn->holder.client_id.process, " has not finished tuning ",
              turn->question.kernel, ", so another may take over");
  }
  for (const auto& trial : turn->question.trials) {
    trial->outcome = proto::Outcome::lost;
    trial->detail = turn->question.problem;
  }
  const auto tidy = [&] {
    try {
      decisions_.add_faults(turn->question, turn->holder);
    } catch (const Error& error) {
      log::warn(error.what());
    }
    turn->leases.reset();
    return true;
  };
  const Caller itself{};
  co_await run_on(tiers_, io_, itself, tidy);
  turns_.erase(key);
}

}  // namespace kiln::server
