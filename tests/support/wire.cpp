#include "tests/support/wire.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "proto/wire/endpoint.hpp"

namespace kiln::test {

Wire::Wire(const Daemon& daemon) {
  // A full backlog turns a connection away for the moment.
  if (!eventually(
          [&] { return (socket_ = proto::try_connect(daemon.socket())) || errno != EAGAIN; }) ||
      !socket_)
    throw std::runtime_error("Cannot connect to the daemon");
}

bool Wire::send_bytes(std::string_view bytes, std::chrono::milliseconds timeout) const {
  while (!bytes.empty()) {
    if (!wait_for(socket_.get(), POLLOUT, Clock::now() + timeout)) return false;
    const ssize_t count =
        ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno != EAGAIN) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

void Wire::send(std::uint64_t id, proto::Body body) {
  send_bytes(encoder_.frame({.id = id, .body = std::move(body)}));
}

std::optional<proto::Message> Wire::receive() {
  while (true) {
    if (const auto payload = frames_.next()) return decoder_.message(*payload);
    if (!wait_for(socket_.get(), POLLIN, Clock::now() + std::chrono::minutes(1)))
      throw std::runtime_error("The other side has said nothing for a minute");
    const std::span<char> room = frames_.room();
    const ssize_t count = ::recv(socket_.get(), room.data(), room.size(), 0);
    if (count <= 0) return std::nullopt;
    frames_.commit(static_cast<std::size_t>(count));
  }
}

void Wire::greet() {
  send(0, proto::own_hello());
  expect<proto::Welcome>(0);
}

bool Wire::is_closed() const {
  return wait_for(socket_.get(), POLLRDHUP, Clock::now());
}

std::string frame_of(std::uint64_t id, proto::Body body) {
  return proto::Encoder().frame({.id = id, .body = std::move(body)});
}

proto::CompileRequest wire_request(const std::string& code) {
  proto::SourceSet sources;
  sources.entries = {{"@0", {}}, {"@0/k.cu", {std::make_shared<const proto::Contents>(code), ""}}};
  sources.main = "@0/k.cu";
  return {.sources = std::move(sources), .target = {.target = "sm_90a"}};
}

unsigned size_in(const proto::CompileReply& reply) {
  return proto::decode_artifact(*reply.artifact).kernels.at(0).parameter_sizes.at(0);
}

}  // namespace kiln::test
