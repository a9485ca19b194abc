#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/source/source_set.hpp"
#include "proto/wire/messages.hpp"
#include "proto/worker/orders_generated.h"

namespace kiln::server {

/// One run of one compiler, or of the linker. With no dialect and no passes, its outputs are the
/// compiler's own. orders.fbs describes the parts that go to the worker.
struct Task {
  proto::SourceSet sources;
  std::vector<std::string> options;  ///< The user's, in NVRTC's long spelling.
  std::vector<std::string> names;    ///< Name expressions, whose symbols are among the outputs.

  /// What a plan puts before `options`, such as the architecture and the feature macros.
  std::vector<std::string> added_options = {};

  std::optional<orders::NvccT> nvcc = {};        ///< If set, nvcc compiles it; else NVRTC.
  std::optional<orders::DialectT> dialect = {};  ///< For NVRTC: what is added, and what is stopped.
  std::optional<orders::LinkT> link = {};        ///< If set, nvJitLink runs, and no compiler.
  orders::PassesT passes = {};

  /// A program's own call, whose options are all in `added_options`.
  std::shared_ptr<const proto::NvrtcCall> call = {};

  bool reads_clock = false;  ///< Else `__TIME__` and its like are errors; see clock_trap.hpp.

  /// A header that is found nowhere counts as empty. Only the task's look-ups are then of use.
  bool skips_missing_headers = false;
};

}  // namespace kiln::server
