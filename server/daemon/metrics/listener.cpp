#include "server/daemon/metrics/listener.hpp"

#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "base/text.hpp"

namespace kiln::server {

Listener Listener::on(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  const std::string shown = address.substr(0, colon);
  const std::string port = address.substr(colon + 1);
  const std::string host = shown.starts_with('[') ? shown.substr(1, shown.size() - 2) : shown;
  if (colon == std::string::npos || host.empty() || port.empty() || port.size() > 5 ||
      port.find_first_not_of("0123456789") != std::string::npos || std::stoi(port) > 65535) {
    throw Error(ErrorCode::invalid_argument,
                concat("--metrics takes HOST:PORT, as in 127.0.0.1:9464 or 0.0.0.0:9464, not '",
                       address, "'."));
  }

  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int failure = ::getaddrinfo(host.c_str(), port.c_str(), &wanted, &first); failure != 0)
    throw Error(ErrorCode::invalid_argument,
                concat("--metrics: ", host, ": ", ::gai_strerror(failure), "."));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> found(first, ::freeaddrinfo);

  Descriptor socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int yes = 1;
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
      ::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::listen(socket.get(), 64) != 0 ||
      ::getsockname(socket.get(), found->ai_addr, &found->ai_addrlen) != 0)
    throw system_error("Cannot serve metrics on " + address);

  std::array<char, NI_MAXSERV> chosen{};
  ::getnameinfo(found->ai_addr, found->ai_addrlen, nullptr, 0, chosen.data(), chosen.size(),
                NI_NUMERICSERV);
  return {std::move(socket), found->ai_family == AF_INET6, concat(shown, ':', chosen.data())};
}

}  // namespace kiln::server
