#pragma once

#include "client/interpose/audit/wrapped.hpp"
#include "client/interpose/program_text.hpp"
#include "proto/wire/artifact.hpp"

namespace kiln::interpose {

struct ServedCompile {
  proto::NvrtcResult result;
  std::vector<std::string> options;  ///< The program's, less those for precompiled headers.
};

/// What `library` gives for this compile, from the daemon. Throws, with the reason, if the library
/// has to compile it itself. Thread-safe.
ServedCompile serve_compile(const Library& library, const ProgramText& text,
                            std::vector<std::string> options);

}  // namespace kiln::interpose
