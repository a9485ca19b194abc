#include "server/daemon/process/machine.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln::server {
namespace {

// The positive numbers at the start of a file. "max" and -1, which mean no limit, end them.
std::vector<std::uint64_t> numbers_in(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::uint64_t> numbers;
  for (std::int64_t number = 0; file >> number && number > 0;)
    numbers.push_back(static_cast<std::uint64_t>(number));
  return numbers;
}

void apply_folder(Machine& machine, const std::string& folder) {
  for (const char* name : {"/memory.max", "/memory.limit_in_bytes"}) {
    for (const std::uint64_t limit : numbers_in(folder + name))
      machine.memory = std::min(machine.memory, limit);
  }

  std::vector<std::uint64_t> share = numbers_in(folder + "/cpu.max");
  if (share.empty()) {
    share = numbers_in(folder + "/cpu.cfs_quota_us");
    for (const std::uint64_t period : numbers_in(folder + "/cpu.cfs_period_us"))
      share.push_back(period);
  }
  if (share.size() == 2) {
    machine.cpus = static_cast<unsigned>(
        std::min<std::uint64_t>(machine.cpus, (share[0] + share[1] - 1) / share[1]));
  }
}

}  // namespace

Machine Machine::read() {
  cpu_set_t allowed;
  const bool has_mask = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  Machine machine{
      .cpus = has_mask ? static_cast<unsigned>(CPU_COUNT(&allowed))
                       : std::max(1U, std::thread::hardware_concurrency()),
      .memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::getpagesize())};
  machine.apply_cgroups("");
  return machine;
}

void Machine::apply_cgroups(const std::string& root) {
  // Each line is "id:controllers:path"; version 2 has no controllers.
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    // "cpuacct,cpu" may be mounted as "cpu,cpuacct", but then a link has each one's name.
    std::vector<std::string> names = split(controllers, ',');
    if (names.size() != 1) names.push_back(controllers);
    for (const std::string& name : names) {
      const std::string mount = concat(root, "/sys/fs/cgroup/", name);
      // In a container the path may be the host's, and only the mount's own folder exists.
      for (std::string_view group = path; group.size() > 1; group = folder_of(group))
        apply_folder(*this, concat(mount, group));
      apply_folder(*this, mount);
    }
  }
}

// The daemon and its idle workers need some too, and a compile grows between two looks at it.
std::uint64_t Machine::memory_for_compiles(std::uint64_t for_caches) const {
  const std::uint64_t others = for_caches + (std::uint64_t{128} << 20U) + (memory / 10);
  return memory - std::min(others, memory / 2);
}

unsigned Machine::jobs(std::uint64_t compile_memory) const {
  // The limit is for runaways. A compile with CUB or cooperative groups takes under half of this.
  const std::uint64_t each = std::clamp<std::uint64_t>(compile_memory, 1, std::uint64_t{1} << 30U);
  return static_cast<unsigned>(std::clamp<std::uint64_t>(memory / each, 1, cpus));
}

}  // namespace kiln::server
