#include <span>

#include <kiln/client.hpp>

#include "client/compilation.hpp"
#include "client/core/per_process.hpp"
#include "client/cuda/shared_modules.hpp"
#include "client/pending.hpp"
#include "client/tune/tuner.hpp"

namespace kiln {
namespace {

using client::device_for;
using client::cuda::Context;

}  // namespace

class __attribute__((visibility("hidden"))) Client::State {
 public:
  explicit State(const ClientOptions& options) : address_(client::Address::of(options)) {
    connections_->get().run(address_, {.count = 0, .request = {}, .reply = {}}, address_.timeout);
  }

  [[nodiscard]] Tuner autotune(const Request& request, const Space& space,
                               const TuneOptions& options) const {
    return client::tune::make_tuner(address_, connections_, request, space, options);
  }

  template <class Reply>
  Reply ask(const proto::Body& request) {
    return proto::expect<Reply>(connections_->get().ask(address_, request, address_.timeout));
  }

  /// With a `context`, the code must run on its device.
  std::vector<Artifact> compile(std::span<const Request> requests, const Context* context) {
    return client::Compilation(address_, resources(), requests, context).artifacts();
  }

  static Pending start(const std::shared_ptr<State>& self, const Request& request) {
    return client::start(self->address_, self->resources(), request,
                         [self](const Artifact& artifact, const Context& context) {
                           return self->own_.get().modules.kernel(artifact, context);
                         });
  }

  void prefetch(std::span<const Request> requests) {
    Own& own = own_.get();
    std::vector<proto::CompileRequest> messages;
    for (const Request& request : requests) {
      try {
        messages.push_back(client::CompileCall(request, device_for(request.target), own.gatherers,
                                               resources().recall(address_, address_.timeout))
                               .message());
        messages.back().prefetch = true;
      } catch (const Error& error) {
        // The later call reports what is wrong with the request itself.
        if (error.code() == ErrorCode::no_daemon || error.code() == ErrorCode::deadline_exceeded)
          throw;
      }
    }
    connections_->get().run(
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
  struct Own {
    proto::GathererPool gatherers;
    client::SnapshotMemo snapshots;
    client::cuda::SharedModules modules;
  };

  client::Resources resources() {
    Own& own = own_.get();
    return {connections_->get(), own.gatherers, own.snapshots};
  }

  client::Address address_;
  client::tune::SharedConnections connections_ =
      std::make_shared<client::PerProcess<client::ConnectionPool>>();
  client::PerProcess<Own> own_;
};

Client::Client() : Client(ClientOptions()) {}
Client::Client(const ClientOptions& options) : state_(std::make_shared<State>(options)) {}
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

Pending Client::start(const Request& request) const {
  return State::start(state_, request);
}

Tuner Client::autotune(const Request& request, const Space& space,
                       const TuneOptions& options) const {
  return state_->autotune(request, space, options);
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
