#pragma once

#include "client/cuda/context.hpp"
#include "client/tune/compiles.hpp"
#include "client/tune/space.hpp"
#include "proto/wire/tuning.hpp"

namespace kiln::client::tune {

/// What a tuner was made from.
struct Subject {
  Address address;
  Request request;
  Space space;  ///< Empty for the one in a library's manifest.
  TuneOptions options;
};

/// One problem of a subject on one GPU, as the sources are now.
///
/// The daemon knows it by its *anchor*: the key of the first configuration that compiles. That key
/// covers the files, the toolchain and whatever else a request can say.
class Question {
 public:
  /// Compiles the anchor. Throws Error. `subject` and `connections` must outlive it.
  Question(const Subject& subject, ConnectionPool& connections, const cuda::Context& context,
           const std::vector<Value>& key);

  /// A decision with no trial.
  [[nodiscard]] const proto::Decision& header() const { return header_; }
  [[nodiscard]] const Candidates& candidates() const { return candidates_; }

  struct Compiled {
    Row row;
    Artifact artifact;
  };
  [[nodiscard]] const Compiled& anchor() const { return anchor_; }

  /// The stored decision, if there is one.
  std::optional<proto::StoredDecision> look_up();

  /// The winner of `decision`. Nothing if its code is not what was timed, as after an edit of a
  /// header that the anchor does not read. This then becomes a question of its own.
  std::optional<Compiled> accept(const proto::Decision& decision);

 private:
  proto::Body ask(const proto::Body& request);
  Candidates find_candidates(const proto::Device& device);
  Compiled find_anchor();

  const Subject& subject_;
  ConnectionPool& connections_;
  Compiles compiles_;
  const Candidates candidates_;
  const Compiled anchor_;
  proto::Decision header_;
};

/// If not, a library's manifest must give them.
bool has_parameters(const Space& space);

}  // namespace kiln::client::tune
