#pragma once

#include <unordered_map>

#include "server/daemon/resolve/resolver.hpp"
#include "server/daemon/store/store.hpp"

namespace kiln::server {

/// Answers tuners. The search runs in a client, so the one flight for a key is a *turn*, which one
/// connection holds while the others keep asking. Its arguments must outlive it.
class TuneService {
 public:
  TuneService(asio::io_context& io, Resolver& resolver, Decisions& decisions);
  TuneService(const TuneService&) = delete;
  TuneService& operator=(const TuneService&) = delete;
  ~TuneService();

  Async<proto::TuneReply> serve(const proto::TuneRequest& request, const Caller& caller);

 private:
  struct Turn;

  Async<proto::TuneReply> claim(proto::Decision question, std::chrono::milliseconds patience,
                                const Caller& caller);
  Async<> begin(Turn& turn, proto::TuneReply& reply);
  Async<> see_out(Digest key, Turn* turn);
  [[nodiscard]] Turn* turn_of(const proto::Decision& question, const Caller& caller) const;

  asio::io_context& io_;
  Resolver& resolver_;
  Decisions& decisions_;
  std::unordered_map<Digest, std::unique_ptr<Turn>, DigestHash> turns_;
  WorkQueue tiers_{4};
  WorkQueue leases_{4};  // Apart, since a wait for another daemon takes seconds.
};

}  // namespace kiln::server
