#include "client/tune/compiles.hpp"

#include <deque>
#include <utility>

namespace kiln::client::tune {
namespace {

// Any other says nothing of the candidate, which a stored decision must not lose because of it.
bool is_the_requests_own(ErrorCode code) {
  using enum ErrorCode;
  return code == compile_failed || code == invalid_argument || code == not_found ||
         code == unsupported_target || code == limit_exceeded || code == worker_crashed;
}

}  // namespace

// Each request of the exchange is a slot, which asks again until there is no candidate left.
void Compiles::run(std::size_t window, const Next& next, const Take& take, Recorded recorded) {
  struct Slot {
    std::size_t number = 0;
    std::optional<CompileCall> call;
  };
  std::vector<Slot> put_off;  // The daemon's queue was full, so the window has shrunk by these.
  const auto recall = [&](proto::RecallRequest request) {
    return connections_.ask(address_, std::move(request), address_.timeout);
  };
  const auto attempt = [](const auto& step) -> std::optional<Error> {
    try {
      step();
      return std::nullopt;
    } catch (const Error& error) {
      if (!is_the_requests_own(error.code())) throw;
      return error;
    }
  };
  const auto refill = [&](Slot& slot) {
    slot.call.reset();
    if (!put_off.empty()) {
      slot = std::move(put_off.back());
      put_off.pop_back();
      return true;
    }
    while (const std::optional<Numbered> wanted = next()) {
      slot.number = wanted->number;
      const auto error =
          attempt([&] { slot.call.emplace(wanted->request, device_, gatherers_, recall); });
      if (!error) return true;
      take(slot.number, *error);
    }
    return false;
  };

  std::deque<Slot> slots;
  std::size_t count = 0;
  while (count < window && refill(slots.emplace_back())) ++count;
  std::size_t open = count;
  const auto request = [&](std::size_t index) {
    proto::CompileRequest message = slots[index].call.value().message();
    message.unrecorded = recorded == Recorded::no;
    return message;
  };
  const auto reply = [&](std::size_t index, proto::Body body) {
    Slot& slot = slots[index];
    const auto* failure = std::get_if<proto::Failure>(&body);
    if (failure != nullptr && failure->code == ErrorCode::overloaded && open > 1) {
      put_off.push_back(std::move(slot));
      --open;
      return true;
    }
    std::optional<Artifact> artifact;
    const auto error = attempt([&] { artifact = slot.call.value().accept(std::move(body)); });
    if (!error && !artifact) return false;
    take(slot.number, error ? Result(*error) : Result(*artifact));
    if (refill(slot)) return false;
    --open;
    return true;
  };
  if (count == 0) return;
  connections_.run(address_,
                   {.count = count, .request = request, .reply = reply, .times_each_reply = true},
                   address_.timeout);
}

Artifact Compiles::one(const Request& request, Recorded recorded) {
  std::optional<Numbered> only = Numbered{0, request};
  std::optional<Artifact> artifact;
  const auto keep = [&](std::size_t /*number*/, Result result) {
    if (const Error* error = std::get_if<Error>(&result)) throw *error;
    artifact = std::get<Artifact>(std::move(result));
  };
  run(1, [&] { return std::exchange(only, std::nullopt); }, keep, recorded);
  return artifact.value();
}

}  // namespace kiln::client::tune
