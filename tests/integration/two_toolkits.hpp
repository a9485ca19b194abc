#pragma once

#include <gtest/gtest.h>

#include <optional>

#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {

// Toolkits in "1/cuda" and "2/cuda", whose <n.h> defines N as that number. Without it, N is 9.
class TwoToolkits : public ::testing::Test {
 protected:
  TwoToolkits() {
    for (const char* number : {"1", "2"}) {
      link_nvrtc(dir, concat(number, "/cuda"));
      dir.write(concat(number, "/cuda/include/n.h"), concat("#define N ", number, '\n'));
    }
  }

  // The second toolkit answers whenever `prefix` holds none.
  void serve_from(std::string_view prefix) {
    daemon.emplace(Words{"--no-toolkit-search", "--toolkit", dir.path(prefix), "--toolkit",
                         dir.path("2/cuda")});
    ASSERT_EQ(n(), 1);
    ASSERT_EQ(compile().origin(), Origin::memory);
  }

  // A kilnd that starts in a shell, after `unshare` has made `spaces` and `first` has run.
  [[nodiscard]] std::string kilnd_after(std::string_view spaces, std::string_view first) const {
    return dir.script("kilnd", concat("exec unshare ", spaces, " sh -c '", first,
                                      " && exec \"$@\"' sh '", built("bin/kilnd"), "' \"$@\""));
  }

  // Runs `command` among the daemon's mounts.
  [[nodiscard]] int beside_it(Words command) const {
    command.insert(command.begin(),
                   {"nsenter", "--mount", concat("--target=", daemon->program().pid())});
    return run(command).status;
  }

  [[nodiscard]] Artifact compile() const {
    return daemon->client().compile(text_request(
        "#if __has_include(<n.h>)\n#include <n.h>\n#else\n#define N 9\n#endif\n" + sized("N")));
  }
  [[nodiscard]] unsigned n() const { return size_in(compile()); }

  TempDir dir{"/var/tmp"};  // Files on a tmpfs, which /tmp can be, get no memo.
  std::optional<Daemon> daemon;
};

}  // namespace kiln::test
