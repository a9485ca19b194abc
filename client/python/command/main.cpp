// The `kiln` and `kilnd` that a wheel puts on the PATH. Each hands its process over to the real
// program in the package. A script would do that too, but only after Python's start.

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstring>
#include <tuple>

namespace {

// From the folder of scripts: for an environment, --user or --prefix, and for --target.
constexpr std::array places = {"/../lib*/python3*/*-packages", "/.."};

using Pattern = std::array<char, (2 * PATH_MAX) + 64>;

// Writes this program's folder as a pattern that matches it alone, and returns the length.
std::size_t own_folder(Pattern& pattern) {
  std::array<char, PATH_MAX> path{};
  if (::readlink("/proc/self/exe", path.data(), path.size() - 1) < 0) return 0;
  std::size_t length = 0;
  for (const char *next = path.data(), *last = std::strrchr(next, '/'); next < last; ++next) {
    if (*next != '/') pattern[length++] = '\\';
    pattern[length++] = *next;
  }
  return length;
}

// Several Pythons can share a folder of scripts. This program came with the latest installation.
const char* latest(const glob_t& found) {
  const char* best = nullptr;
  timespec then{};
  for (std::size_t i = 0; i < found.gl_pathc; ++i) {
    struct stat status{};
    if (::stat(found.gl_pathv[i], &status) != 0) continue;
    const timespec time = status.st_ctim;
    if (std::tie(time.tv_sec, time.tv_nsec) < std::tie(then.tv_sec, then.tv_nsec)) continue;
    best = found.gl_pathv[i];
    then = time;
  }
  return best;
}

}  // namespace

int main(int /*count*/, char** arguments) {
  Pattern pattern{};
  const std::size_t length = own_folder(pattern);
  for (const char* place : places) {
    std::snprintf(&pattern[length], pattern.size() - length, "%s/kiln/bin/" KILN_PROGRAM, place);
    glob_t found{};
    if (length == 0 || ::glob(pattern.data(), 0, nullptr, &found) != 0) continue;
    const char* program = latest(found);
    if (program == nullptr) continue;
    ::execv(program, arguments);
    std::perror(program);
    return 126;
  }
  std::fputs(KILN_PROGRAM
             ": Cannot find the Python package that this command was installed with. Install it "
             "again, or run kiln/bin/" KILN_PROGRAM " in its site-packages.\n",
             stderr);
  return 127;
}
