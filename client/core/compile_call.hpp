#pragma once

#include <optional>

#include <kiln/artifact.hpp>
#include <kiln/request.hpp>

#include "client/core/dump.hpp"
#include "client/core/input.hpp"
#include "proto/wire/messages.hpp"

namespace kiln::client {

/// What the daemon needs to pick the target of `request`, for a caller that has `device` or none.
proto::TargetRequest target_of(const Request& request, std::optional<proto::Device> device);

proto::CompileRequest message_without_sources(const Request& request,
                                              std::optional<proto::Device> device);

/// One Request on its way to an Artifact. That can take several messages, since the compiler may
/// find that it needs a header which the scan did not.
class CompileCall {
 public:
  /// Gathers the source's files, unless `recall` finds that the daemon has them. Throws Error.
  CompileCall(const Request& request, std::optional<proto::Device> device,
              proto::GathererPool& gatherers, const proto::GathererPool::Recall& recall = {});

  /// For a request whose files have been gathered already, as one from a recording.
  explicit CompileCall(proto::CompileRequest message);

  [[nodiscard]] proto::CompileRequest message() const;

  /// The artifact, or nothing if `message` must be sent again. Throws Error if the request failed.
  std::optional<Artifact> accept(proto::Body body);

 private:
  [[nodiscard]] proto::CompileRequest message_without_places() const;
  [[nodiscard]] Dump dump_of(const proto::Artifact& built, const proto::CompileReply& reply) const;

  proto::CompileRequest message_;  // Without the files of the inputs below.
  std::string dump_root_;
  Input source_;
  std::vector<Input> link_;
};

}  // namespace kiln::client
