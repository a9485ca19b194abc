// Requests that the daemon answers from memory, beside the floors under them.
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <span>
#include <stdexcept>

#include <kiln/client.hpp>

#include "base/descriptor.hpp"
#include "bench/measurements.hpp"

namespace kiln::bench {
namespace {

// Another process, which answers each request with a reply and does nothing else.
class BareServer {
 public:
  BareServer(std::size_t request_bytes, std::size_t reply_bytes)
      : request_(request_bytes, 'q'), reply_(reply_bytes, 'r') {
    auto [near_end, far_end] = socket_pair(SOCK_STREAM);
    socket_ = std::move(near_end);
    child_ = ::fork();
    if (child_ < 0) throw system_error("Cannot fork");
    if (child_ > 0) return;
    socket_ = std::move(far_end);
    while (receive(request_) && send(reply_)) {
    }
    ::_exit(0);
  }
  BareServer(const BareServer&) = delete;
  BareServer& operator=(const BareServer&) = delete;

  ~BareServer() {
    ::shutdown(socket_.get(), SHUT_RDWR);
    ::waitpid(child_, nullptr, 0);
  }

  void round_trip() {
    if (!send(request_) || !receive(reply_)) throw std::runtime_error("The bare server has gone");
  }

 private:
  [[nodiscard]] bool send(const std::string& bytes) const {
    return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  [[nodiscard]] bool receive(std::string& bytes) const {
    return ::recv(socket_.get(), bytes.data(), bytes.size(), MSG_WAITALL) == std::ssize(bytes);
  }

  std::string request_;
  std::string reply_;
  Descriptor socket_;
  pid_t child_ = 0;
};

double time_hit(const Client& client, const Request& request) {
  return seconds_for([&] {
    if (client.compile(request).origin() != Origin::memory)
      throw std::runtime_error("A repeated request was not served from the daemon's memory");
  });
}

std::vector<std::string> headers_of(const Job& job) {
  std::vector<std::string> headers;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(job.include_dir)) {
    if (entry.is_regular_file()) headers.push_back(entry.path());
  }
  return headers;
}

double time_stats(const std::vector<std::string>& paths) {
  return seconds_for([&] {
    struct stat status{};
    for (const std::string& path : paths) {
      if (::stat(path.c_str(), &status) != 0) throw system_error("Cannot stat " + path);
    }
  });
}

}  // namespace

void time_hits(const Arguments& arguments) {
  BareServer bare(std::stoul(arguments[2]), std::stoul(arguments[3]));
  const Request request = read_jobs().at(0).request(arguments[0]);
  const Client client;
  std::ignore = client.compile(request);

  // In turns, so that a drift in the machine's speed reaches both.
  constexpr int turn = 250;
  std::vector<double> hits;
  std::vector<double> round_trips;
  for (const auto start = Clock::now(); seconds_since(start) < std::stod(arguments[1]);) {
    for (int i = 0; i < turn; ++i) hits.push_back(time_hit(client, request));
    for (int i = 0; i < turn; ++i) round_trips.push_back(seconds_for([&] { bare.round_trip(); }));
  }
  print("kiln", hits);
  print("bare", round_trips);
}

void time_header_hits(const Arguments& arguments) {
  const Job job = read_jobs().at(0);
  const std::vector<std::string> headers = headers_of(job);
  const Client client;
  const Request request = job.file_request(arguments[0]);
  const Request frozen = job.snapshot_request(arguments[0]);
  std::ignore = client.compile(request);
  std::ignore = client.compile(frozen);
  print("ready", {});
  read_jobs();  // The driver answers once the daemon is idle.

  std::vector<double> hits;
  std::vector<double> stats;
  std::vector<double> frozen_hits;
  for (int round = std::stoi(arguments[1]); round > 0; --round) {
    hits.push_back(time_hit(client, request));
    stats.push_back(time_stats(headers));
    frozen_hits.push_back(seconds_for([&] { std::ignore = client.compile(frozen); }));
  }
  print("kiln", hits);
  print("stat", stats);
  print("snapshot", frozen_hits);
}

// The hit comes first and includes connecting. The stats then have every advantage.
void time_first_header_hit(const Arguments& arguments) {
  const Job job = read_jobs().at(0);
  std::optional<Client> client;
  const double connecting = seconds_for([&] { client.emplace(); });
  print("kiln", {connecting + time_hit(*client, job.request(arguments[0]))});
  const std::vector<std::string> headers = headers_of(job);
  time_stats(headers);
  print("stat", {time_stats(headers)});
}

// The first job's Source is kept. Each of the others gets a new one, whose making is timed too.
void time_generated_hits(const Arguments& arguments) {
  const std::vector<Job> jobs = read_jobs();
  const Client kept_client;
  const Client client;
  const Request kept = jobs.at(0).request(arguments[0]);
  std::ignore = kept_client.compile(kept);
  std::ignore = client.compile(kept);

  std::vector<double> hits;
  std::vector<double> kept_hits;
  for (int round = std::stoi(arguments[1]); round > 0; --round) {
    for (const Job& job : std::span(jobs).subspan(1)) {
      hits.push_back(seconds_for([&] { time_hit(client, job.request(arguments[0])); }));
      kept_hits.push_back(time_hit(kept_client, kept));
    }
  }
  print("kiln", hits);
  print("kept", kept_hits);
}

// Each client makes one request, and all stay connected until standard input ends.
void hold_clients(const Arguments& arguments) {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);

  const Request request = read_jobs().at(0).request(arguments[0]);
  const std::vector<Client> clients(std::stoul(arguments[1]));
  for (const Client& client : clients) std::ignore = client.compile(request);
  print("ready", {});
  read_jobs();
}

}  // namespace kiln::bench
