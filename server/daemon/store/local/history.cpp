#include "server/daemon/store/local/history.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln::server {
namespace {

std::vector<std::string> changes(const Entry& now, const Entry& before) {
  std::vector<std::string> clauses = differences(now.summary, before.summary);
  const std::string& toolchain = now.artifact->toolchain;
  if (toolchain != before.artifact->toolchain) {
    clauses.push_back(
        concat("the toolchain is NVRTC ", toolchain, ", not ", before.artifact->toolchain));
  } else if (now.builder != before.builder) {
    clauses.push_back(
        concat("the toolchain's files, those of NVRTC ", toolchain, " or of Kiln, have changed"));
  }
  return clauses;
}

}  // namespace

std::string explain_recompile(DiskTier& disk, const Digest& key, const Entry& entry) {
  const Digest kernel = Hasher()
                            .add(entry.user)
                            .add(file_name_of(entry.summary.main))
                            .add(entry.artifact->kernels)
                            .finish();
  const std::vector<Digest> earlier = disk.remember(kernel, key);
  if (std::ranges::find(earlier, key) != earlier.end()) {
    if (disk.peek(key))
      return "Compiled again, since a system header, nvcc or the host compiler has changed.";
    return "Compiled again, since its cache entry was evicted, removed or damaged.";
  }

  std::vector<std::string> fewest;
  for (const Digest& relative : earlier) {
    const auto before = disk.peek(relative);
    if (!before) continue;
    std::vector<std::string> clauses = changes(entry, *before);
    if (fewest.empty() || clauses.size() < fewest.size()) fewest = std::move(clauses);
  }
  return fewest.empty() ? "" : concat("Compiled again, since ", show_differences(fewest), ".");
}

}  // namespace kiln::server
