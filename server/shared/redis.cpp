#include "server/shared/redis.hpp"

#include <hiredis/hiredis.h>

#ifdef KILN_HIREDIS_TLS
#include <hiredis/hiredis_ssl.h>
#include <openssl/ssl.h>
#endif

#include <cerrno>
#include <span>

namespace kiln::server {
namespace {

timeval time_until(proto::Deadline deadline) {
  const auto left =
      std::chrono::ceil<std::chrono::microseconds>(deadline - proto::Clock::now()).count();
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

}  // namespace

Redis::Redis(const SharedSettings& settings) : context_(nullptr, ::redisFree) {
  const ServerUrl& url = settings.url;
  const proto::Deadline deadline = proto::Clock::now() + settings.timeout;
  context_.reset(url.port == 0
                     ? ::redisConnectUnixWithTimeout(url.host.c_str(), time_until(deadline))
                     : ::redisConnectWithTimeout(url.host.c_str(), url.port, time_until(deadline)));
  if (!context_) throw std::bad_alloc();
  check(context_->err);
  if (url.port != 0) ::redisEnableKeepAlive(context_.get());
  if (url.tls) start_tls(settings);

  std::vector<Command> opening;
  if (!url.user.empty()) {
    opening.push_back({"AUTH", url.user, url.password});
  } else if (!url.password.empty()) {
    opening.push_back({"AUTH", url.password});
  }
  if (url.database != 0) opening.push_back({"SELECT", std::to_string(url.database)});
  opening.push_back(
      {"MGET", settings.prefix});  // Unlike PING, every user of the cache may send it.
  try {
    exchange(opening, proto::Clock::now() + settings.timeout);
  } catch (const Refusal& refusal) {
    // A server that does not know a command quotes its arguments, and so the password.
    const std::string_view text = refusal.what();
    throw Loss(std::string(text.substr(0, text.find(", with args"))));
  }
}

#ifdef KILN_HIREDIS_TLS

bool Redis::has_tls() {
  return true;
}

// hiredis's own set-up checks the certificate's issuer, and not whose it is.
void Redis::start_tls(const SharedSettings& settings) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> shared(::SSL_CTX_new(::TLS_client_method()),
                                                            ::SSL_CTX_free);
  if (!shared || (settings.ca_file.empty()
                      ? ::SSL_CTX_set_default_verify_paths(shared.get())
                      : ::SSL_CTX_load_verify_file(shared.get(), settings.ca_file.c_str())) != 1)
    throw Loss("the certificate authorities cannot be read");
  ::SSL_CTX_ctrl(shared.get(), SSL_CTRL_MODE, SSL_MODE_ENABLE_PARTIAL_WRITE, nullptr);
  ::SSL_CTX_set_verify(shared.get(), SSL_VERIFY_PEER, nullptr);

  std::unique_ptr<SSL, void (*)(SSL*)> tls(::SSL_new(shared.get()), ::SSL_free);
  std::string host = settings.url.host;
  if (!tls || ::SSL_set1_host(tls.get(), host.c_str()) != 1) throw Loss("TLS cannot be set up");
  ::SSL_ctrl(tls.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
  limit_to(proto::Clock::now() + settings.timeout);
  check(::redisInitiateSSL(context_.get(), tls.get()));
  std::ignore = tls.release();  // The connection owns it now.
}

#else

bool Redis::has_tls() {
  return false;
}

void Redis::start_tls(const SharedSettings& /*settings*/) {
  throw Loss("this build's hiredis has no TLS");
}

#endif

void Redis::send(const std::vector<Command>& commands, proto::Deadline& deadline) {
  for (const Command& command : commands) {
    std::vector<const char*> words;
    std::vector<std::size_t> sizes;
    for (const std::string& word : command) {
      words.push_back(word.data());
      sizes.push_back(word.size());
      deadline += time_to_move(word.size());
    }
    check(::redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(),
                                   sizes.data()));
  }

  // hiredis's timeout is for one system call, and a slow server can need any number of those.
  for (int done = 0; done == 0;) {
    limit_to(deadline);
    check(::redisBufferWrite(context_.get(), &done));
  }
}

Redis::Values Redis::receive(std::size_t replies, proto::Deadline& deadline) {
  Values values;
  std::optional<std::string> refusal;
  for (std::size_t answered = 0; answered < replies;) {
    void* parsed = nullptr;
    check(::redisGetReplyFromReader(context_.get(), &parsed));
    const std::unique_ptr<redisReply, void (*)(void*)> reply(static_cast<redisReply*>(parsed),
                                                             ::freeReplyObject);
    if (!reply) {
      if (context_->reader->len > longest_value + (1U << 20U))
        throw Loss("it sends an overlong value");
      limit_to(deadline + time_to_move(context_->reader->len));
      check(::redisBufferRead(context_.get()));
      continue;
    }
    ++answered;
    spread(*reply, values);
    if (reply->type == REDIS_REPLY_ERROR && !refusal) refusal = values.back();
  }
  // After a failover, a new connection may reach the new primary.
  if (refusal && refusal->starts_with("READONLY")) throw Loss(*refusal);
  if (refusal) throw Refusal(*refusal);
  for (const auto& value : values) deadline += time_to_move(value ? value->size() : 0);
  return values;
}

void Redis::limit_to(proto::Deadline deadline) {
  check(::redisSetTimeout(context_.get(), time_until(deadline)));
}

void Redis::check(int status) const {
  if (status == REDIS_OK) return;
  throw Loss(errno == EAGAIN ? "it did not answer in time"
                             : static_cast<const char*>(context_->errstr));
}

}  // namespace kiln::server
