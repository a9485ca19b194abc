#include "tests/fleet/loopback.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "base/file.hpp"
#include "base/text.hpp"
#include "server/daemon/metrics/listener.hpp"

namespace kiln::test {

using namespace std::chrono_literals;

std::string program_among(const Words& names) {
  for (const std::string& name : names) {
    for (const std::string& folder : split(environment("PATH"), ':')) {
      if (std::string path = join_path(folder, name); ::access(path.c_str(), X_OK) == 0)
        return path;
    }
  }
  throw std::runtime_error(join(names, " or ") + " is not on the PATH. ./dev test installs it.");
}

std::string free_port() {
  const std::string address = server::Listener::on("127.0.0.1:0").address;
  return address.substr(address.rfind(':') + 1);
}

CacheServer::CacheServer(Words flags) : flags_(std::move(flags)), port_(free_port()) {
  start();
}

void CacheServer::start() {
  Words command = {program_among({"valkey-server", "redis-server"}),
                   "--bind",
                   "127.0.0.1",
                   "--port",
                   port_,
                   "--unixsocket",
                   socket(),
                   "--save",
                   "",
                   "--dir",
                   dir_.path(),
                   "--logfile",
                   dir_.path("log")};
  command.insert(command.end(), flags_.begin(), flags_.end());
  dir_.write("log", "");
  program_ = std::make_unique<Program>(command);
  const auto is_ready = [&] {
    return read_text(dir_.path("log")).find("eady to accept") != std::string::npos;
  };
  if (!eventually([&] { return is_ready() || !program_->is_running(); }) || !is_ready())
    throw std::runtime_error("The server did not start: " + program_->err_so_far() +
                             read_text(dir_.path("log")));
}

void CacheServer::signal(int number) const {
  ::kill(program_->pid(), number);
}

server::Redis::Values CacheServer::run(const server::Redis::Command& command) const {
  server::SharedSettings settings;
  settings.timeout = 1min;
  server::Redis connection(settings, socket(), 0);
  Deadline deadline = Clock::now() + 1min;
  connection.queue(command, deadline);
  server::Redis::Reply reply = connection.receive(deadline);
  if (!reply.refusal.empty()) throw std::runtime_error(reply.refusal);
  return std::move(reply.values);
}

std::string CacheServer::cluster(Words command) const {
  command.insert(command.begin(),
                 {program_among({"valkey-cli", "redis-cli"}), "-s", socket(), "CLUSTER"});
  const std::string answer = test::run(command).out;
  return answer.substr(0, answer.find_last_not_of('\n') + 1);
}

Words CacheServer::keys(const std::string& pattern) const {
  Words names;
  for (const auto& name : run({"KEYS", pattern})) names.push_back(name.value());
  return names;
}

Descriptor connect_to_loopback(int port) {
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(port)),
                            .sin_addr = {htonl(INADDR_LOOPBACK)},
                            .sin_zero = {}};
  Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    throw system_error("Cannot connect");
  return socket;
}

std::string http_exchange(int port, const std::string& request) {
  const Descriptor socket = connect_to_loopback(port);
  ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL);
  return read_until_closed(socket.get(), Clock::now() + 1min).value();
}

}  // namespace kiln::test
