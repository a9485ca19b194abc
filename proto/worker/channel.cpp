#include "proto/worker/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace kiln::proto {
namespace {

// One byte of data, and room for two descriptors.
struct Envelope {
  Envelope() {
    message.msg_iov = &data;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  char byte = 0;
  iovec data{.iov_base = &byte, .iov_len = 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
  msghdr message{};
};

}  // namespace

bool send_packet(int line, Command command, int first, int second) {
  const std::array descriptors = {first, second};
  Envelope envelope;
  envelope.byte = static_cast<char>(command);
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof descriptors);
  std::ranges::copy(descriptors, reinterpret_cast<int*>(CMSG_DATA(header)));
  return TEMP_FAILURE_RETRY(::sendmsg(line, &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT)) == 1;
}

std::optional<Packet> receive_packet(int line) {
  Envelope envelope;
  if (TEMP_FAILURE_RETRY(::recvmsg(line, &envelope.message, MSG_CMSG_CLOEXEC)) != 1)
    return std::nullopt;

  std::vector<Descriptor> descriptors;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message)) {
    const std::size_t count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (const int number : std::span(reinterpret_cast<const int*>(CMSG_DATA(header)), count)) {
      descriptors.emplace_back(number);
    }
  }
  descriptors.resize(2);
  return Packet{static_cast<Command>(envelope.byte), std::move(descriptors[0]),
                std::move(descriptors[1])};
}

bool send_number(int socket, int number) {
  return send_all(socket, {reinterpret_cast<const char*>(&number), sizeof number});
}

std::optional<int> receive_number(int socket, Deadline deadline) {
  int number = 0;
  if (!wait_for(socket, POLLIN, deadline) ||
      TEMP_FAILURE_RETRY(::read(socket, &number, sizeof number)) != sizeof number)
    return std::nullopt;
  return number;
}

bool send_all(int socket, std::string_view bytes, Deadline deadline) {
  while (!bytes.empty()) {
    if (!wait_for(socket, POLLOUT, deadline)) return false;
    const ssize_t count = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && errno != EINTR && errno != EAGAIN) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace kiln::proto
