#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "base/text.hpp"
#include "server/daemon/toolchain/toolkit_search.hpp"
#include "tests/support/temp_dir.hpp"

namespace kiln::test {

/// The toolkit that a daemon with this environment prefers.
server::Toolkit first_toolkit();

/// Links that toolkit's NVRTC into the folder "lib" of `prefix`, which makes that a toolkit too.
inline void link_nvrtc(const TempDir& dir, std::string_view prefix) {
  const server::Toolkit toolkit = first_toolkit();
  for (const std::string& file : {toolkit.nvrtc, toolkit.builtins})
    dir.link(concat(prefix, "/lib/", file_name_of(file)), file);
}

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
