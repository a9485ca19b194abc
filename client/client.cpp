#include <algorithm>
#include <span>

#include <kiln/client.hpp>

#include "client/core/compile_call.hpp"
#include "client/core/connection_pool.hpp"
#include "client/core/per_process.hpp"
#include "client/core/snapshot_memo.hpp"
#include "client/cuda/shared_modules.hpp"

namespace kiln {
namespace {

using client::cuda::Context;

// A target that is spelled out may be meant for another machine, so no device here limits it.
std::optional<proto::Device> device_for(const std::string& target) {
  if (!proto::is_native(target)) return std::nullopt;
  const auto context = Context::current();
  return context ? std::optional(context->device) : std::nullopt;
}

}  // namespace

class __attribute__((visibility("hidden"))) Client::State {
 public:
  explicit State(const ClientOptions& options) : address_(client::Address::of(options)) {
    own_.get().connections.run(address_, {.count = 0, .request = {}, .reply = {}},
                               address_.timeout);
  }

  template <class Reply>
  Reply ask(const proto::Body& request) {
    return proto::expect<Reply>(own_.get().connections.ask(address_, request, address_.timeout));
  }

  /// With a `context`, the code must run on its device.
  std::vector<Artifact> compile(std::span<const Request> requests, const Context* context) {
    Own& own = own_.get();
    std::vector<std::optional<Artifact>> results(requests.size());
    std::vector<Asked> asked;
    auto timeout = std::chrono::milliseconds::max();
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const auto device = context != nullptr ? context->device : device_for(requests[i].target);
      results[i] = own.snapshots.find(requests[i], device);
      if (results[i]) continue;
      timeout = std::min(timeout, requests[i].timeout.value_or(address_.timeout));
      asked.push_back({.place = i,
                       .device = device,
                       .call = {requests[i], device, own.gatherers, recall_within(timeout)}});
    }

    std::vector<std::exception_ptr> failures(requests.size());
    const auto take = [&](std::size_t index, proto::Body body) {
      auto& [place, device, call] = asked[index];
      try {
        std::optional<Artifact> artifact = call.accept(std::move(body));
        if (!artifact) return false;
        own.snapshots.keep(requests[place], device, *artifact);
        results[place] = std::move(artifact);
      } catch (const Error&) {
        failures[place] = std::current_exception();
      }
      return true;
    };
    const auto make = [&](std::size_t index) { return asked[index].call.message(); };
    if (!asked.empty())
      own.connections.run(address_, {.count = asked.size(), .request = make, .reply = take},
                          timeout);

    std::vector<Artifact> artifacts;
    artifacts.reserve(results.size());
    for (std::optional<Artifact>& result : results) {
      if (!result) std::rethrow_exception(failures[artifacts.size()]);
      artifacts.push_back(std::move(*result));
    }
    return artifacts;
  }

  void prefetch(std::span<const Request> requests) {
    Own& own = own_.get();
    std::vector<proto::CompileRequest> messages;
    for (const Request& request : requests) {
      try {
        messages.push_back(client::CompileCall(request, device_for(request.target), own.gatherers,
                                               recall_within(address_.timeout))
                               .message());
        messages.back().prefetch = true;
      } catch (const Error& error) {
        // The later call reports what is wrong with the request itself.
        if (error.code() == ErrorCode::no_daemon || error.code() == ErrorCode::deadline_exceeded)
          throw;
      }
    }
    own.connections.run(
        address_,
        {.count = messages.size(),
         .request = [&](std::size_t index) { return messages[index]; },
         .reply = [](std::size_t /*index*/, const proto::Body& /*pong*/) { return true; }},
        address_.timeout);
  }

  std::vector<Kernel> kernels(std::span<const Request> requests) {
    const Context context = Context::current_or_primary();
    std::vector<Kernel> found;
    found.reserve(requests.size());
    for (const Artifact& artifact : compile(requests, &context))
      found.push_back(own_.get().modules.kernel(artifact, context));
    return found;
  }

 private:
  // A request that has to go to the daemon.
  struct Asked {
    std::size_t place = 0;
    std::optional<proto::Device> device;
    client::CompileCall call;
  };

  struct Own {
    client::ConnectionPool connections;
    proto::GathererPool gatherers;
    client::SnapshotMemo snapshots;
    client::cuda::SharedModules modules;
  };

  proto::GathererPool::Recall recall_within(std::chrono::milliseconds timeout) {
    return [this, timeout](proto::RecallRequest request) {
      return own_.get().connections.ask(address_, std::move(request), timeout);
    };
  }

  client::Address address_;
  client::PerProcess<Own> own_;
};

Client::Client() : Client(ClientOptions()) {}
Client::Client(const ClientOptions& options) : state_(std::make_unique<State>(options)) {}
Client::Client(Client&& other) noexcept = default;
Client& Client::operator=(Client&& other) noexcept = default;
Client::~Client() = default;

Kernel Client::kernel(std::string name) const {
  return kernel(Source::library(std::move(name)));
}

Kernel Client::kernel(const Source& source, std::string expression) const {
  Request request{.source = source};
  if (!expression.empty()) request.kernels.push_back(std::move(expression));
  return kernel(request);
}

Kernel Client::kernel(const Request& request) const {
  return state_->kernels({&request, 1}).front();
}

std::vector<Kernel> Client::kernel_all(const std::vector<Request>& requests) const {
  return state_->kernels(requests);
}

Module Client::load(const Request& request) const {
  const Context context = Context::current_or_primary();
  return Module(state_->compile({&request, 1}, &context).front());
}

Artifact Client::compile(const Request& request) const {
  return state_->compile({&request, 1}, nullptr).front();
}

std::vector<Artifact> Client::compile_all(const std::vector<Request>& requests) const {
  return state_->compile(requests, nullptr);
}

void Client::prefetch(const std::vector<Request>& requests) const {
  state_->prefetch(requests);
}

Listing Client::list() const {
  return state_->ask<Listing>(proto::ListRequest{});
}

TargetFeatures Client::features(std::string target, std::vector<std::string> without) const {
  const Request request{
      .source = Source::text(""), .target = std::move(target), .without = std::move(without)};
  return state_->ask<TargetFeatures>(
      proto::FeaturesRequest{client::target_of(request, device_for(request.target))});
}

Stats Client::stats() const {
  return state_->ask<Stats>(proto::StatsRequest{});
}

}  // namespace kiln
