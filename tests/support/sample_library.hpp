#pragma once

#include "tests/support/requests.hpp"
#include "tests/support/temp_dir.hpp"

namespace kiln::test {

/// Writes the library `acme` into `folder`, and gives its path. Its kernels suit `size_in`:
///
///   pad      N + EXTRA, and 100 more in the variant that needs clusters
///   plain    5, from a header that only a macro names
///   hopper   1; needs clusters
inline std::string write_sample_library(const TempDir& dir, const std::string& folder) {
  dir.write(folder + "/kiln.yaml", R"(name: acme
kernels:
  pad:
    parameters:
      N: {default: 1, values: [1, 2]}
      EXTRA: {default: 10, values: [20]}
    variants:
      - {name: cluster, requires: [clusters], source: src/wide.cu, launch: {block: 64, cluster: 2}}
      - {name: portable, source: src/narrow.cu, launch: {block: 32}}
  hopper: {requires: [clusters]}
)");
  dir.write(folder + "/sum.h", "#define SUM (N + EXTRA)\n");
  dir.write(folder + "/src/wide.cu", "#include <sum.h>\n" + sized("SUM + 100"));
  dir.write(folder + "/src/narrow.cu", "#include <sum.h>\n" + sized("SUM"));
  dir.write(folder + "/five.h", "#define FIVE 5\n");
  dir.write(folder + "/plain.cu", "#define NAME \"five.h\"\n#include NAME\n" + sized("FIVE"));
  dir.write(folder + "/hopper.cu", sized("1"));
  return dir.path(folder);
}

inline Request sample_request(std::string name, std::string target,
                              std::vector<std::string> defines = {}) {
  return {.source = Source::library(std::move(name)),
          .target = std::move(target),
          .defines = std::move(defines)};
}

}  // namespace kiln::test
