#pragma once

#include "client/core/connection_pool.hpp"
#include "proto/wire/tuning.hpp"

namespace kiln::client::tune {

/// Thrown when it turns out that another process has made the decision.
struct Overtaken : std::exception {
  explicit Overtaken(proto::StoredDecision found) : decision(std::move(found)) {}

  proto::StoredDecision decision;
};

/// One process's right to search for one decision. The daemon ends it when this object's connection
/// closes, or has been silent for `patience`. Each call but `report` may throw Overtaken.
class Turn {
 public:
  /// `question` is a decision with no trial.
  Turn(const Address& address, proto::Decision question, std::chrono::milliseconds patience)
      : address_(address), question_(std::move(question)), patience_(patience) {}

  /// Returns once this process has the turn, and calls `while_waiting` until then. Throws Error
  /// after `limit`.
  void await(std::chrono::milliseconds limit, const std::function<void()>& while_waiting);

  /// What earlier searches of the space have reported, and the key that it is stored under.
  [[nodiscard]] const proto::StoredDecision& faults() const { return faults_; }

  /// Keeps the turn. It is cheap enough to call often.
  void keep();

  /// If this process dies before `note_survived`, the next search will skip these values.
  void note_running(const std::vector<std::string>& values);
  void note_survived();

  /// Has a trial that faulted or hung remembered.
  void report(const proto::Trial& trial);

  /// Gives the decision that stands, which is another's if this turn had been taken over.
  proto::StoredDecision decide(const proto::Decision& decision);

  [[nodiscard]] const proto::Decision& question() const { return question_; }

 private:
  proto::TuneReply ask(proto::TuneAction action, const proto::Decision& decision);
  [[nodiscard]] proto::Decision question_with(const proto::Trial& trial) const;
  bool claim(const proto::Decision& question);

  const Address& address_;
  ConnectionPool connection_;  // Used by one thread, it has one connection.
  proto::Decision question_;
  std::chrono::milliseconds patience_;
  Clock::time_point last_claim_;
  std::optional<proto::Trial> running_;
  proto::StoredDecision faults_;
};

}  // namespace kiln::client::tune
