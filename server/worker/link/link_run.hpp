#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/worker/tools/nvjitlink.hpp"

namespace kiln::server {

struct LinkResult {
  /// Its PTX is that of all the inputs together, and is there only if they all have LTO-IR. Its log
  /// has the linker's warnings, or the faults in plain sentences.
  orders::OutputsT outputs;
  bool has_runtime = false;        ///< The device runtime is in the cubin.
  bool is_lean = false;            ///< The linker has removed the variables that no code needs.
  std::vector<std::string> parts;  ///< If there is no PTX of the whole, that of some inputs.
  std::vector<std::string> options;
};

/// Whether the program with this PTX has no variable that the host could use.
using HasNoVariables = std::function<bool(std::string_view ptx)>;

/// Links `inputs` as the order's options say, with the device runtime if they need it.
///
/// nvJitLink is much faster if it may remove and fold variables as it likes, since NVRTC makes a
/// thousand of CCCL's constants. With `has_no_variables` it is first run so, and then run again if
/// that turns out false.
LinkResult run_linker(const NvJitLink& linker, std::vector<NvJitLink::Input> inputs,
                      const orders::OrderT& order, const HasNoVariables& has_no_variables);

}  // namespace kiln::server
