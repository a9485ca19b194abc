#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "server/daemon/toolchain/toolkit_search.hpp"

namespace kiln::test {

/// The toolkit that a daemon with this environment prefers.
server::Toolkit first_toolkit();

/// The cubin that the first NVRTC with that target gives when it is called in this process, with
/// the toolkit's headers and nothing of Kiln's. Throws with the log if the compile fails.
std::string compile_with_raw_nvrtc(const std::string& source, const std::string& target,
                                   std::vector<std::string> options = {});

struct RawOutput {
  std::string cubin;
  std::string ptx;
};

/// The same, with the PTX.
RawOutput raw_nvrtc_output(const std::string& source, const std::string& target,
                           std::vector<std::string> options = {});

/// The machine code of each function in a cubin, by the name of its section.
std::map<std::string, std::string> instructions_of(std::string_view cubin);

}  // namespace kiln::test
