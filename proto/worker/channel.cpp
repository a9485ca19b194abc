#include "proto/worker/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "base/hash.hpp"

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

std::uint64_t stamp_number(const std::optional<FileStamp>& stamp) {
  return stamp ? fnv1a({reinterpret_cast<const char*>(&*stamp), sizeof *stamp}) : 0;
}

bool send_descriptors(int socket, std::span<const int> descriptors) {
  Envelope envelope;
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  std::ranges::copy(descriptors, reinterpret_cast<int*>(CMSG_DATA(header)));
  envelope.message.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(descriptors.size_bytes());
  return TEMP_FAILURE_RETRY(::sendmsg(socket, &envelope.message, MSG_NOSIGNAL | MSG_DONTWAIT)) == 1;
}

std::optional<std::vector<Descriptor>> receive_descriptors(int socket) {
  Envelope envelope;
  if (TEMP_FAILURE_RETRY(::recvmsg(socket, &envelope.message, MSG_CMSG_CLOEXEC)) != 1)
    return std::nullopt;

  std::vector<Descriptor> descriptors;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message)) {
    const std::size_t count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (const int number : std::span(reinterpret_cast<const int*>(CMSG_DATA(header)), count)) {
      descriptors.emplace_back(number);
    }
  }
  return descriptors;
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
