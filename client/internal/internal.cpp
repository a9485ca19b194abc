#include "client/internal/internal.hpp"

#include "base/text.hpp"
#include "client/core/compile_call.hpp"
#include "client/core/connection_pool.hpp"
#include "client/core/source.hpp"
#include "client/cuda/context.hpp"

namespace kiln::client::internal {

bool names_a_file(std::string_view what) {
  return client::names_a_file(what);
}

std::string socket_of(const ClientOptions& options) {
  return Address::of(options).socket;
}

proto::Body ask(const ClientOptions& options, const proto::Body& request) {
  const Address address = Address::of(options);
  return ConnectionPool().ask(address, request, address.timeout);
}

struct Session::State {
  State(const Address& address, std::chrono::milliseconds for_a_reply)
      : timeout(address.timeout),
        reply_timeout(for_a_reply),
        connection(Connection::open(address, deadline_after(timeout))) {}

  std::chrono::milliseconds timeout;
  std::chrono::milliseconds reply_timeout;
  Connection connection;
};

Session Session::open(const ClientOptions& options) {
  const Address address = Address::of(options);
  return Session(std::make_shared<State>(address, address.timeout));
}

Session Session::join(const ClientOptions& options) {
  Address address = Address::of(options);
  address.if_absent = Address::IfAbsent::fail;
  address.profile = {};
  return Session(std::make_shared<State>(address, address.connect_timeout));
}

const proto::Welcome& Session::welcome() const {
  return state_->connection.welcome();
}

proto::Body Session::ask(proto::Body request) try {
  state_->connection.send({.id = 1, .body = std::move(request)});
  auto reply = state_->connection.receive(deadline_after(state_->reply_timeout));
  if (!reply) throw Error(ErrorCode::deadline_exceeded, "The daemon did not answer in time.");
  return std::move(reply->body);
} catch (const ConnectionLost&) {
  throw Error(ErrorCode::no_daemon, "The daemon closed the connection before it answered.");
}

bool Session::wait_until_closed() try {
  state_->connection.receive(deadline_after(state_->timeout));
  return false;
} catch (const ConnectionLost&) {
  return true;
}

PendingCompile::PendingCompile(const Request& request, proto::GathererPool& gatherers)
    : call_(std::make_shared<CompileCall>(request, std::nullopt, gatherers)) {}

PendingCompile::PendingCompile(proto::CompileRequest message)
    : call_(std::make_shared<CompileCall>(std::move(message))) {}

proto::CompileRequest PendingCompile::message() const {
  return call_->message();
}

std::optional<Artifact> PendingCompile::accept(proto::Body body) {
  return call_->accept(std::move(body));
}

void ask_all(const ClientOptions& options, std::size_t count,
             std::function<proto::Body(std::size_t)> make,
             std::function<bool(std::size_t, proto::Body)> take) {
  const Address address = Address::of(options);
  ConnectionPool().run(address,
                       {.count = count,
                        .request = std::move(make),
                        .reply = std::move(take),
                        .times_each_reply = true},
                       address.timeout);
}

int driver_version() {
  int version = 0;
  cuda::Driver::load().get_version(&version);
  return version;
}

std::vector<proto::Device> visible_gpus() {
  constexpr cuda::Result no_device = 100;
  constexpr cuda::Result invalid_device = 101;
  const cuda::Driver& driver = cuda::Driver::load();
  const cuda::Result started = driver.init(0);
  if (started == no_device) return {};
  driver.check(started, "start the NVIDIA driver");

  std::vector<proto::Device> gpus;
  for (int ordinal = 0;; ++ordinal) {
    int device = 0;
    const cuda::Result result = driver.get_device(&device, ordinal);
    if (result == invalid_device) return gpus;
    driver.check(result, concat("find GPU ", ordinal));
    gpus.push_back(cuda::describe_device(driver, device));
  }
}

void on_gpu(int ordinal, const std::function<void()>& work) {
  const cuda::Driver& driver = cuda::Driver::load();
  int device = 0;
  CUctx_st* context = nullptr;
  driver.check(driver.get_device(&device, ordinal), concat("find GPU ", ordinal));
  driver.check(driver.retain_primary_context(&context, device), "open the GPU");
  const cuda::ContextScope scope(driver, context);
  work();
}

}  // namespace kiln::client::internal
