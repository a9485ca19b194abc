#include "server/worker/sandbox/confine.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/descriptor.hpp"
#include "base/file.hpp"
#include "base/sandbox_support.hpp"
#include "base/text.hpp"
#include "proto/worker/channel.hpp"

namespace kiln::server {
namespace {

// <linux/landlock.h> describes the build machine's kernel, which is often older than this one.
struct Ruleset {
  std::uint64_t files = 0;
  std::uint64_t network = 0;
  std::uint64_t scopes = 0;
};

struct __attribute__((packed)) PathRule {
  std::uint64_t allowed = 0;
  std::int32_t descriptor = -1;
};

constexpr int path_rule = 1;
constexpr std::uint64_t run_file = 1U << 0U;
constexpr std::uint64_t write_file = 1U << 1U;
constexpr std::uint64_t read_file = 1U << 2U;
constexpr std::uint64_t read_folder = 1U << 3U;
constexpr std::uint64_t remove_file = 1U << 5U;
constexpr std::uint64_t make_file = 1U << 8U;
constexpr std::uint64_t make_link = 1U << 12U;
constexpr std::uint64_t truncate_file = 1U << 14U;

// Every right that a version knows. What a ruleset names is denied unless a rule allows it.
Ruleset all_rights(int version) {
  unsigned file_rights = 13;
  if (version >= 2) ++file_rights;  // Linking across folders.
  if (version >= 3) ++file_rights;  // Truncating.
  if (version >= 5) ++file_rights;  // Device ioctls.
  return {.files = (std::uint64_t{1} << file_rights) - 1,
          .network = version >= 4 ? 0b11U : 0U,  // TCP bind and connect.
          .scopes = version >= 6 ? 0b11U : 0U};  // Abstract sockets and signals.
}

void check(long result, std::string_view step) {
  if (result < 0) throw system_error(concat("Cannot confine the compiler (", step, ")"));
}

}  // namespace

Access access_for(const orders::OrderT& order) {
  Access access{.readable = order.include_dirs};
  access.readable.insert(access.readable.end(), order.linked_headers.begin(),
                         order.linked_headers.end());
  if (order.nvcc) access.readable.push_back(order.folder);
  return access;
}

void confine_to(const Access& access) {
  check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no new privileges");
  const int version = landlock_version();
  if (version == 0) return;

  const Ruleset rights = all_rights(version);
  const Descriptor ruleset(
      static_cast<int>(::syscall(SYS_landlock_create_ruleset, &rights, sizeof rights, 0)));
  check(ruleset.get(), "ruleset");
  const auto allow = [&](const std::string& path, std::uint64_t more) {
    const Descriptor place(::open(path.c_str(), O_PATH | O_CLOEXEC));
    struct stat status{};
    if (!place || ::fstat(place.get(), &status) != 0) return;  // What is gone cannot be read.
    const PathRule rule{
        .allowed = (read_file | (S_ISDIR(status.st_mode) ? read_folder : 0) | more) & rights.files,
        .descriptor = place.get()};
    check(::syscall(SYS_landlock_add_rule, ruleset.get(), path_rule, &rule, 0), path);
  };
  for (const std::string& path : access.readable) allow(path, 0);
  for (const std::string& path : access.programs) allow(path, run_file);
  allow(access.scratch, write_file | truncate_file | make_file | make_link | remove_file);
  check(::syscall(SYS_landlock_restrict_self, ruleset.get(), 0), "restrict");
}

void cap_memory(std::uint64_t limit) {
  const auto pages = std::stoull(kiln::read_file("/proc/self/statm", 4096).bytes);
  const std::uint64_t mapped = pages * static_cast<std::uint64_t>(::getpagesize());
  constexpr std::uint64_t untouched = std::uint64_t{1} << 30U;  // Thread stacks and malloc arenas.

  const auto lower = [](auto resource, rlim_t most, std::string_view what) {
    rlimit now{};
    ::getrlimit(resource, &now);
    now.rlim_cur = now.rlim_max = std::min(now.rlim_max, most);
    check(::setrlimit(resource, &now), what);
  };
  lower(RLIMIT_AS, mapped + 2 * limit + untouched, "memory");
  lower(RLIMIT_FSIZE, limit + untouched, "scratch files");
  lower(RLIMIT_STACK, proto::stack_bytes, "stack");
  lower(RLIMIT_CORE, 0, "core files");
}

}  // namespace kiln::server
