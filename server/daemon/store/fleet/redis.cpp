#include "server/daemon/store/fleet/redis.hpp"

#include <hiredis/hiredis.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <cerrno>
#include <span>
#include <system_error>
#include <utility>

#include <openssl/x509v3.h>

#include "base/text.hpp"

namespace kiln::server {
namespace {

timeval time_until(Deadline deadline) {
  const auto left = std::chrono::ceil<std::chrono::microseconds>(deadline - Clock::now()).count();
  if (left <= 0) throw Redis::Loss("it did not answer in time");
  return {.tv_sec = left / 1'000'000, .tv_usec = left % 1'000'000};
}

// A large entry takes longer than a command, however well the server is.
std::chrono::microseconds time_to_move(std::size_t bytes) {
  constexpr std::size_t bytes_per_microsecond = 10;
  return std::chrono::microseconds(bytes / bytes_per_microsecond);
}

void spread(const redisReply& reply, Redis::Values& values) {
  if (reply.type == REDIS_REPLY_ARRAY) {
    for (const redisReply* item : std::span(reply.element, reply.elements)) spread(*item, values);
  } else if (reply.type == REDIS_REPLY_NIL) {
    values.emplace_back();
  } else {
    values.emplace_back(reply.str != nullptr ? std::string(reply.str, reply.len)
                                             : std::to_string(reply.integer));
  }
}

// What OpenSSL says of its last failure, or else what the system does.
std::string last_failure() {
  const int number = errno;
  const char* reason = ::ERR_reason_error_string(::ERR_peek_error());
  ::ERR_clear_error();
  if (reason != nullptr) return reason;
  if (number == EAGAIN) return "it did not answer in time";
  return number == 0 ? "it closed the connection" : std::generic_category().message(number);
}

// The bytes that a read or a write has moved.
std::size_t check(int result) {
  if (result > 0) return static_cast<std::size_t>(result);
  if (errno == EINTR) return 0;
  throw Redis::Loss(last_failure());
}

bool is_issued_to(X509* certificate, const std::string& host) {
  return ::X509_check_ip_asc(certificate, host.c_str(), 0) == 1 ||
         ::X509_check_host(certificate, host.data(), host.size(), 0, nullptr) == 1;
}

}  // namespace

Redis::Redis(const SharedSettings& settings, const std::string& host, int port)
    : context_(nullptr, ::redisFree), stream_(nullptr, ::BIO_free_all) {
  const timeval timeout = time_until(Clock::now() + settings.timeout);
  context_.reset(port == 0 ? ::redisConnectUnixWithTimeout(host.c_str(), timeout)
                           : ::redisConnectWithTimeout(host.c_str(), port, timeout));
  if (!context_) throw std::bad_alloc();
  if (context_->err != REDIS_OK) throw Loss(static_cast<const char*>(context_->errstr));
  if (port != 0) ::redisEnableKeepAlive(context_.get());
  stream_.reset(::BIO_new_socket(context_->fd, BIO_NOCLOSE));
  if (!stream_) throw std::bad_alloc();
  if (settings.url.tls) start_tls(settings, host);
  log_in(settings);
}

// The files are read for each connection, so a renewed certificate needs no restart.
void Redis::start_tls(const SharedSettings& settings, const std::string& host) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> shared(::SSL_CTX_new(::TLS_client_method()),
                                                            ::SSL_CTX_free);
  if (!shared || (settings.ca_file.empty()
                      ? ::SSL_CTX_set_default_verify_paths(shared.get())
                      : ::SSL_CTX_load_verify_file(shared.get(), settings.ca_file.c_str())) != 1)
    throw Loss("the certificate authorities cannot be read: " + last_failure());
  // Without this, an encrypted key would make OpenSSL ask at the terminal.
  ::SSL_CTX_set_default_passwd_cb(shared.get(), [](char*, int, int, void*) { return -1; });
  if (!settings.cert_file.empty() &&
      (::SSL_CTX_use_certificate_chain_file(shared.get(), settings.cert_file.c_str()) != 1 ||
       ::SSL_CTX_use_PrivateKey_file(shared.get(), settings.key_file.c_str(), SSL_FILETYPE_PEM) !=
           1))
    throw Loss("this node's certificate or its key cannot be used: " + last_failure());
  ::SSL_CTX_ctrl(shared.get(), SSL_CTRL_MODE, SSL_MODE_ENABLE_PARTIAL_WRITE, nullptr);
  ::SSL_CTX_set_verify(shared.get(), SSL_VERIFY_PEER, nullptr);

  BIO* filter = ::BIO_new_ssl(shared.get(), 1);
  if (filter == nullptr) throw Loss("TLS cannot be set up: " + last_failure());
  stream_.reset(::BIO_push(filter, stream_.release()));
  SSL* tls = nullptr;
  ::BIO_ctrl(filter, BIO_C_GET_SSL, 0, static_cast<void*>(&tls));
  ::SSL_set_quiet_shutdown(tls, 1);
  std::string name = host;
  ::SSL_ctrl(tls, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name.data());
  limit_to(Clock::now() + settings.timeout);
  if (::SSL_do_handshake(tls) != 1) throw Loss(last_failure());

  // A cluster's nodes often go by address, and share the certificate of the cluster's name.
  X509* certificate = ::SSL_get0_peer_certificate(tls);
  if (certificate == nullptr ||
      (!is_issued_to(certificate, host) && !is_issued_to(certificate, settings.url.host)))
    throw Loss("its certificate is not for " + host);
}

void Redis::log_in(const SharedSettings& settings) {
  const ServerUrl& url = settings.url;
  std::vector<Command> opening;
  if (!url.user.empty()) {
    opening.push_back({"AUTH", url.user, url.password});
  } else if (!url.password.empty()) {
    opening.push_back({"AUTH", url.password});
  }
  if (url.database != 0) opening.push_back({"SELECT", std::to_string(url.database)});
  // Unlike PING, every user of the cache may send it.
  opening.push_back({"MGET", settings.prefix});

  Deadline deadline = Clock::now() + settings.timeout;
  for (const Command& command : opening) queue(command, deadline);
  for (std::size_t left = opening.size(); left > 0; --left) {
    const std::string refusal = receive(deadline).refusal;
    if (refusal.empty() || refusal.starts_with("MOVED ") || refusal.starts_with("ASK ")) continue;
    // A server that does not know a command quotes its arguments, and so the password.
    throw Loss(refusal.substr(0, refusal.find(", with args")));
  }
}

void Redis::queue(const Command& command, Deadline& deadline) {
  unsent_ += concat('*', command.size(), "\r\n");
  for (const std::string& word : command) {
    unsent_.append(concat('$', word.size(), "\r\n")).append(word).append("\r\n");
    deadline += time_to_move(word.size());
  }
}

// The socket's timeout is for one system call, and a slow server can need any number of those.
void Redis::flush(Deadline deadline) {
  constexpr std::size_t max_at_once = std::size_t{1} << 20U;
  const std::string bytes = std::exchange(unsent_, {});
  for (std::string_view rest = bytes; !rest.empty();) {
    limit_to(deadline);
    rest.remove_prefix(check(::BIO_write(stream_.get(), rest.data(),
                                         static_cast<int>(std::min(rest.size(), max_at_once)))));
  }
}

Redis::Reply Redis::receive(Deadline& deadline) {
  flush(deadline);
  redisReader* const reader = context_->reader;
  void* parsed = nullptr;
  std::array<char, 16'384> piece{};
  while (::redisReaderGetReply(reader, &parsed) == REDIS_OK && parsed == nullptr) {
    if (reader->len > longest_value + (1U << 20U)) throw Loss("it sends an overlong value");
    limit_to(deadline + time_to_move(reader->len));
    ::redisReaderFeed(reader, piece.data(),
                      check(::BIO_read(stream_.get(), piece.data(), piece.size())));
  }
  if (parsed == nullptr) throw Loss(static_cast<const char*>(reader->errstr));
  const std::unique_ptr<redisReply, void (*)(void*)> whole(static_cast<redisReply*>(parsed),
                                                           ::freeReplyObject);
  Reply reply;
  spread(*whole, reply.values);
  if (whole->type == REDIS_REPLY_ERROR) reply.refusal = reply.values.front().value_or("");
  // After a failover, a new connection may reach the new primary.
  if (reply.refusal.starts_with("READONLY") || reply.refusal == "CLUSTERDOWN The cluster is down")
    throw Loss(reply.refusal);
  for (const auto& value : reply.values) deadline += time_to_move(value ? value->size() : 0);
  return reply;
}

void Redis::limit_to(Deadline deadline) {
  if (::redisSetTimeout(context_.get(), time_until(deadline)) != REDIS_OK)
    throw Loss(last_failure());
  errno = 0;
}

}  // namespace kiln::server
