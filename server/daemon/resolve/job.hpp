#pragma once

#include <string>
#include <vector>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/source/source_set.hpp"
#include "proto/values/compiler.hpp"
#include "proto/values/features.hpp"
#include "proto/values/target.hpp"
#include "proto/wire/nvrtc_call.hpp"

namespace kiln::server {

/// Kiln's own choices for one job. Each is in the key.
struct Switches {
  proto::Compiler compiler = proto::Compiler::automatic;
  bool strict = false;
  bool prune = true;
  bool dump_only = false;  ///< The result is the files that a dump needs besides the code.

  /// nvcc fails, and does so early, if it reads a header of the toolkit's CCCL.
  bool own_cccl = false;

  bool is_call = false;  ///< A program's own call of NVRTC, whose result is NVRTC's.

  proto::Emit emit = proto::Emit::code;
  bool is_link = false;  ///< It links its `inputs`, and its sources are only a name.
  bool lto = true;       ///< For a link.

  bool operator==(const Switches&) const = default;
};

struct LinkInput {
  std::string name;  ///< For messages.
  std::string key;   ///< The same only for the same bytes.
  std::shared_ptr<const std::string> bytes;
  bool is_artifact = false;  ///< The bytes are the encoded result of a compile, and else an object.
};

/// A request with nothing left to decide. This, a toolchain and the machine's system headers fix
/// what it yields.
struct Job {
  proto::SourceSet sources;
  std::vector<std::string> kernels;  ///< Name expressions; none for every kernel in the source.
  std::vector<std::string> options;  ///< Allowed, and in NVRTC's long spelling.
  proto::Target target;
  proto::FeatureSet features;

  /// What nvcc's other flags mean to its preprocessor: allowed flags of g++, and `-D` for the
  /// macros that nvcc defines for its own flags.
  std::vector<std::string> host_options = {};
  Switches switches = {};
  bool keeps_dump_files = false;  ///< For a dump. It changes nothing else, so it is in no key.

  /// For a call. Its options are as the program gave them, and it has no target.
  std::shared_ptr<const proto::NvrtcCall> call = {};
  proto::Locations::Set locations_in_key = {};

  std::vector<LinkInput> inputs = {};
};

/// "scale.cu for sm_90a", for the log.
inline std::string describe(const Job& job) {
  if (job.call) return printable(concat(file_name_of(job.call->name), " for a program"));
  return concat(job.switches.is_link ? "the link of " : "", file_name_of(job.sources.main), " for ",
                job.target.name());
}

/// Which library kernel a job was made from.
struct LibraryName {
  std::string library;
  std::string kernel;
  proto::ContentsPtr manifest;  ///< The library's kiln.yaml; empty if it has none.
  std::string linked = {};      ///< For a file in the kernel's `link`: as the manifest spells it.
};

}  // namespace kiln::server
