#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/facts.hpp>

#include "proto/values/compiler.hpp"
#include "proto/wire/artifact_generated.h"

namespace kiln::proto {

using NvrtcResult = fb::NvrtcResultT;

struct Failure {
  ErrorCode code = ErrorCode::internal;
  std::string message;
};

struct DumpFile {
  std::string path;
  std::string bytes;
};

struct Outline {
  std::vector<KernelInfo> kernels;
  std::vector<std::uint32_t> words;
  bool declares_variables = false;
};

/// What one compile yields, code or a failure. proto/wire/artifact.fbs describes the fields.
struct Artifact {
  std::string key;
  std::string target;
  std::string toolchain;
  std::vector<std::string> features;
  std::string code;
  std::vector<KernelInfo> kernels;
  std::vector<VariableInfo> variables;
  std::string log;
  std::vector<std::string> notes;
  std::vector<std::string> missing;
  std::optional<Failure> failure;
  std::vector<DumpFile> dump_files = {};
  std::string compiler = "nvrtc";
  std::vector<std::string> host_files = {};
  std::string host_digest = {};
  std::optional<NvrtcResult> result = {};
  Emit emit = Emit::code;
  Outline outline = {};
  bool needs_link = false;
  std::string decision = {};
};

std::string encode_artifact(const Artifact& artifact);

/// Verifies `bytes` first, and throws Error if they are not an artifact.
Artifact decode_artifact(std::string_view bytes);

}  // namespace kiln::proto
