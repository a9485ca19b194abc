#pragma once

#include <optional>

#include "client/interpose/program_text.hpp"
#include "proto/gather/gatherer.hpp"
#include "proto/wire/nvrtc_call.hpp"

namespace kiln::interpose {

/// Gathers the files that one call of NVRTC can reach. The working folder and the program's own are
/// left out unless NVRTC finds something there, so that they stay out of the key.
class CallFiles {
 public:
  /// `call` has its name and its folders. All the arguments must outlive this. Throws Error.
  CallFiles(const ProgramText& text, const proto::NvrtcCall& call,
            const proto::NvrtcOptions& options, proto::FileCache& cache);

  /// Sets the request's sources, and what its call says of them.
  void fill(proto::CompileRequest& request) const;

  /// As Gatherer::add_existing.
  bool add_existing(std::span<const std::string> missing);

 private:
  void foresee(std::string_view folder, const proto::Contents& text);
  bool want(const std::string& path);
  void gather();
  [[nodiscard]] std::string path_of(const std::string& name) const;

  const ProgramText& text_;
  const proto::NvrtcOptions& options_;
  proto::FileCache& cache_;
  proto::Locations locations_;
  std::set<std::string> opened_;  // Of those two folders.
  std::set<std::string> wanted_;  // Files that no include spells, as an include would.
  std::vector<std::string> folders_;
  std::optional<proto::Gatherer> gatherer_;
};

}  // namespace kiln::interpose
