#pragma once

#include <span>
#include <string>
#include <vector>

#include <kiln/request.hpp>

#include "client/core/include_flags.hpp"
#include "proto/gather/gatherer_pool.hpp"

namespace kiln::client {

/// One of a request's sources, with the files that have been gathered for it.
class Input {
 public:
  /// One whose files are not here: they are the daemon's, or a recording's.
  Input() = default;

  /// `source` is one of the request's, and no library kernel. Throws Error.
  Input(const Source& source, const Request& request, const IncludeFlags& includes,
        proto::GathererPool& gatherers, const proto::GathererPool::Recall& recall);

  /// Empty if the files are not here.
  [[nodiscard]] const proto::GathererPool::Loan& files() const { return gatherer_; }

  [[nodiscard]] bool has_own_cccl() const { return has_own_cccl_; }

  /// Takes what a compile made of the files. True if that is not their result, so that the request
  /// must be sent again.
  bool must_ask_again(proto::Artifact& built, std::span<const std::uint64_t> toolkit_folders);

  /// Puts the user's own paths where the daemon's text has "@0/scale.cu". `daemons_folders` are
  /// those of the trees if the files are not here.
  void restore_paths(std::string& text, std::span<const std::string> daemons_folders) const;
  void restore_paths(proto::Artifact& built, std::span<const std::string> daemons_folders) const;

 private:
  proto::GathererPool::Loan gatherer_;
  bool has_own_cccl_ = false;
  bool relative_paths_ = false;
};

}  // namespace kiln::client
