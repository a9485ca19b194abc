#include "base/descriptor.hpp"

#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <thread>

#include "base/text.hpp"

namespace kiln {

void Descriptor::close() noexcept {
  if (number_ < 0) return;
  const int saved = errno;  // Descriptors go out of scope between a failure and its report.
  ::close(release());
  errno = saved;
}

Error system_error(std::string_view what, ErrorCode code) {
  const int number = errno;
  return {code, concat(what, ": ", std::generic_category().message(number), ".")};
}

std::pair<Descriptor, Descriptor> socket_pair(int type) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw system_error("Cannot make a socket pair");
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

bool wait_for(int descriptor, int events, Deadline deadline) {
  using std::chrono::milliseconds;
  pollfd watch{.fd = descriptor, .events = static_cast<short>(events), .revents = 0};
  do {
    const auto left = std::clamp(std::chrono::ceil<milliseconds>(deadline - Clock::now()),
                                 milliseconds(0), milliseconds(3'600'000));
    const int ready = ::poll(&watch, 1, static_cast<int>(left.count()));
    if (ready > 0) return true;
    if (ready < 0 && errno != EINTR) throw system_error("Cannot wait on a descriptor");
  } while (Clock::now() < deadline);
  return false;
}

std::optional<std::string> read_until_closed(int descriptor, Deadline deadline) {
  std::string bytes;
  std::array<char, 16384> chunk{};
  while (wait_for(descriptor, POLLIN, deadline)) {
    const ssize_t count = ::read(descriptor, chunk.data(), chunk.size());
    if (count > 0) {
      bytes.append(chunk.data(), static_cast<std::size_t>(count));
    } else if (count == 0 || errno != EINTR) {
      return bytes;
    }
  }
  return std::nullopt;
}

bool lock_file(int descriptor, Deadline deadline) {
  // A blocking flock has no timeout, and its holder may be stopped.
  while (::flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) throw system_error("Cannot lock a file");
    if (Clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

}  // namespace kiln
