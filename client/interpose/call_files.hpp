#pragma once

#include "proto/gather/gatherer_pool.hpp"
#include "proto/wire/nvrtc_call.hpp"

namespace kiln::interpose {

/// Gathers the files that one call of NVRTC can reach. The working folder and the program's own are
/// left out unless NVRTC finds something there, so that they stay out of the key.
class CallFiles {
 public:
  /// `options` and `known` must outlive this. Throws Error.
  CallFiles(const proto::NvrtcCall& call, const proto::NvrtcOptions& options,
            proto::GathererPool& known, proto::GathererPool::Recall recall);

  /// Sets the request's sources, and what its call says of them.
  void fill(proto::CompileRequest& request) const;

  /// As GathererPool::Loan::recovers_from.
  [[nodiscard]] bool recovers_from(const proto::Body& answer) const {
    return gatherer_.recovers_from(answer);
  }

  /// As Gatherer::add_existing. It is also true if `fill` has more to say of the call.
  bool add_existing(std::span<const std::string> missing);

 private:
  void foresee(std::string_view folder, std::string_view text,
               std::span<const std::string> in_memory);
  bool want(const std::string& path);
  void gather();
  [[nodiscard]] bool spells_name(const proto::CompileRequest& request) const;
  [[nodiscard]] std::string path_of(const std::string& name) const;

  const proto::NvrtcOptions& options_;
  proto::GathererPool& known_;
  proto::GathererPool::Recall recall_;
  proto::Locations locations_;
  std::set<std::string> opened_;  // Of those two folders.
  std::set<std::string> wanted_;  // As an include spells them.
  std::string macros_;  // The directives of the call that may name headers through macros.
  bool is_name_sought_ = false;
  std::vector<std::string> folders_;
  proto::GathererPool::Loan gatherer_;
};

}  // namespace kiln::interpose
