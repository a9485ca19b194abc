#pragma once

#include <vector>

#include <kiln/client.hpp>

#pragma GCC visibility push(default)
#include <kiln/kiln.h>
#pragma GCC visibility pop

// NOLINTBEGIN(readability-identifier-naming): the C header names them.

struct kiln_error {
  kiln::Error value;
};

struct kiln_source {
  kiln::Source value;
};

struct kiln_client {
  kiln::Client value;
};

struct kiln_artifact {
  explicit kiln_artifact(kiln::Artifact artifact);

  kiln::Artifact value;

  // Into `value`.
  std::vector<const char*> notes;
  std::vector<const char*> features;
  std::vector<const char*> kernels;
  std::vector<const char*> variables;
};

struct kiln_module {
  kiln::Module value;
};

struct kiln_kernel {
  kiln::Kernel value;
};

// NOLINTEND(readability-identifier-naming)
