#include <algorithm>
#include <span>

#include <kiln/client.hpp>

#include "client/src/compile_call.hpp"
#include "client/src/cuda/shared_modules.hpp"
#include "client/src/daemon/connection_pool.hpp"
#include "client/src/per_process.hpp"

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
    return client::expect<Reply>(own_.get().connections.ask(address_, request));
  }

  /// With a `context`, the code must run on its device.
  std::vector<Artifact> compile(std::span<const Request> requests, const Context* context) {
    Own& own = own_.get();
    std::vector<client::CompileCall> calls;
    calls.reserve(requests.size());
    auto timeout = std::chrono::milliseconds::max();
    for (const Request& request : requests) {
      calls.emplace_back(request, context != nullptr ? context->device : device_for(request.target),
                         own.files);
      timeout = std::min(timeout, request.timeout.value_or(address_.timeout));
    }

    std::vector<std::optional<Artifact>> results(requests.size());
    std::vector<std::exception_ptr> failures(requests.size());
    const auto take = [&](std::size_t index, proto::Body body) {
      try {
        results[index] = calls[index].accept(std::move(body));
      } catch (const Error&) {
        failures[index] = std::current_exception();
      }
      return results[index] || failures[index];
    };
    own.connections.run(address_,
                        {.count = calls.size(),
                         .request = [&](std::size_t index) { return calls[index].message(); },
                         .reply = take},
                        timeout);

    std::vector<Artifact> artifacts;
    artifacts.reserve(results.size());
    for (std::optional<Artifact>& result : results) {
      if (!result) std::rethrow_exception(failures[artifacts.size()]);
      artifacts.push_back(std::move(*result));
    }
    return artifacts;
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
  struct Own {
    client::ConnectionPool connections;
    proto::FileCache files;
    client::cuda::SharedModules modules;
  };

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
