#pragma once

#include <functional>
#include <variant>

#include "client/core/compile_call.hpp"
#include "client/core/connection_pool.hpp"

namespace kiln::client::tune {

/// The compiles of one decision.
///
/// A gatherer keeps each header that only a compile could find, and that changes the keys of its
/// later requests. So this has gatherers of its own, and its first keys are the same in any
/// process.
class Compiles {
 public:
  using Result = std::variant<Artifact, Error>;
  struct Numbered {
    std::size_t number = 0;
    Request request;
  };
  using Next = std::function<std::optional<Numbered>()>;
  using Take = std::function<void(std::size_t number, Result result)>;

  /// Whether a daemon's recording gets a request. It should hold none of the losers.
  enum class Recorded : bool { no, yes };

  /// The first two must outlive it.
  Compiles(const Address& address, ConnectionPool& connections, proto::Device device)
      : address_(address), connections_(connections), device_(std::move(device)) {}

  /// Keeps up to `window` of the requests that `next` gives in flight, and hands each result to
  /// `take` as it comes. Throws Error for a failure that is not the request's own.
  void run(std::size_t window, const Next& next, const Take& take, Recorded recorded);

  /// Throws the request's Error too.
  Artifact one(const Request& request, Recorded recorded);

 private:
  const Address& address_;
  ConnectionPool& connections_;
  proto::Device device_;
  proto::GathererPool gatherers_;
};

}  // namespace kiln::client::tune
