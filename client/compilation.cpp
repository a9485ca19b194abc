#include "client/compilation.hpp"

#include <algorithm>

namespace kiln::client {

proto::GathererPool::Recall Resources::recall(const Address& address,
                                              std::chrono::milliseconds timeout) const {
  return [&connections = connections, &address, timeout](proto::RecallRequest request) {
    return connections.ask(address, std::move(request), timeout);
  };
}

std::optional<proto::Device> device_for(const std::string& target) {
  if (!proto::is_native(target)) return std::nullopt;
  const auto context = cuda::Context::current();
  return context ? std::optional(context->device) : std::nullopt;
}

Compilation::Compilation(const Address& address, const Resources& resources,
                         std::span<const Request> requests, const cuda::Context* context)
    : resources_(resources), requests_(requests), results_(requests.size()) {
  auto timeout = std::chrono::milliseconds::max();
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const auto device = context != nullptr ? context->device : device_for(requests[i].target);
    results_[i] = resources.snapshots.find(requests[i], device);
    if (results_[i]) continue;
    timeout = std::min(timeout, requests[i].timeout.value_or(address.timeout));
    asked_.push_back(
        {.place = i,
         .device = device,
         .call = {requests[i], device, resources.gatherers, resources.recall(address, timeout)}});
  }
  if (asked_.empty()) return;

  failures_.resize(requests.size());
  exchange_ = {.count = asked_.size(),
               .request = [this](std::size_t index) { return asked_[index].call.message(); },
               .reply = [this](std::size_t index,
                               proto::Body body) { return take(asked_[index], std::move(body)); }};
  conversation_.emplace(resources.connections, address, exchange_, timeout);
}

bool Compilation::take(Asked& asked, proto::Body body) {
  try {
    std::optional<Artifact> artifact = asked.call.accept(std::move(body));
    if (!artifact) return false;
    resources_.snapshots.keep(requests_[asked.place], asked.device, *artifact);
    results_[asked.place] = std::move(artifact);
  } catch (const Error&) {
    failures_[asked.place] = std::current_exception();
  }
  return true;
}

std::vector<Artifact> Compilation::artifacts() {
  advance(Deadline::max());
  std::vector<Artifact> artifacts;
  artifacts.reserve(results_.size());
  for (std::optional<Artifact>& result : results_) {
    if (!result) std::rethrow_exception(failures_[artifacts.size()]);
    artifacts.push_back(std::move(*result));
  }
  return artifacts;
}

}  // namespace kiln::client
