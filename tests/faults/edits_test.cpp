// After any sequence of edits, what is served equals a fresh compile.

#include <gtest/gtest.h>

#include <filesystem>

#include "base/text.hpp"
#include "tests/support/chance.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

// Headers that shadow, probe for and name one another. Each has few versions, so that edits come
// back to earlier states and hit.
class Project {
 public:
  explicit Project(const std::string& first_header) {
    dir_.write("far/first.h", first_header);
    dir_.write("far/a.h", "#define A 1\n");
    dir_.write("far/b.h", "#define B 1\n");
    fs::create_directory(dir_.path("near"));
    top_ =
        "#include <first.h>\n#include \"a.h\"\n#define NAME <b.h>\n#include NAME\n"
        "#if __has_include(<c.h>)\n#include <c.h>\n#else\n#define C 0\n#endif\n";
    write_main(0);
  }

  void edit(Chance& chance) {
    const std::string letter(1, chance.among(std::string("abc")));
    const std::string macro(1, static_cast<char>(std::toupper(letter[0])));
    const std::string name = concat(chance.among(Words{"src/", "near/", "far/"}), letter, ".h");
    const fs::path path = dir_.path(name);
    const std::string text =
        concat("#define ", macro, ' ', chance.among(Words{"1", "2", "D"}), '\n');
    std::error_code absent;
    switch (chance.below(8)) {
      case 0: fs::remove(path); break;
      case 1: dir_.write(name, text); break;
      case 2: {  // As a tool that keeps times does it, and the size stays too.
        const auto time = fs::last_write_time(path, absent);
        dir_.write(name, text);
        if (!absent) fs::last_write_time(path, time);
        break;
      }
      case 3: fs::rename(dir_.write("saved", text), path); break;
      case 4:
        fs::remove(path);
        dir_.link(name, dir_.write("store/" + letter, text));
        break;
      case 5: std::swap(folders_[0], folders_[1]); break;
      case 6: value_ = 3 + chance.below(2); break;
      default: write_main(chance.below(2));
    }
    // It goes on from a failure, and does not stay there.
    if (letter != "c" && !fs::exists(dir_.path("far/" + letter + ".h")) && chance.below(2) == 0)
      dir_.write("far/" + letter + ".h", text);
  }

  [[nodiscard]] Request request() const {
    Request made = file_request(dir_.path("src/k.cu"), folders_);
    made.defines = {concat("D=", value_)};
    return made;
  }

 private:
  void write_main(unsigned extra) {
    dir_.write("src/k.cu", top_ + sized(concat("A + 5 * B + 25 * C + 125 * ", extra)));
  }

  TempDir dir_;
  std::string top_;
  Words folders_ = {dir_.path("near"), dir_.path("far")};
  unsigned value_ = 3;
};

std::string outcome(const Client& client, const Request& request) try {
  const Artifact artifact = client.compile(request);
  return concat(size_in(artifact), " bytes; ", artifact.log(), artifact.code());
} catch (const Error& error) {
  return concat(to_string(error.code()), ": ", error.log());
}

Stats expect_fresh_results(const std::string& first_header, int edits) {
  const Daemon daemon;
  const Daemon forgetful({"--cache-size=0", "--memory-cache-size=0", "--header-cache-size=0"});
  const Client client = daemon.client();
  Project project(first_header);
  Chance chance(first_header.size());
  for (int step = 0; step < edits && !::testing::Test::HasFailure(); ++step) {
    project.edit(chance);
    const Request request = project.request();
    const std::string served = outcome(client, request);
    const std::string fresh = outcome(forgetful.client(), request);
    EXPECT_TRUE(served == fresh) << "after edit " << step << ": "
                                 << printable(served.substr(0, 300)) << "\nand not "
                                 << printable(fresh.substr(0, 300));
  }
  EXPECT_EQ(forgetful.stats().hits + forgetful.stats().warm_compiles, 0);
  const Stats stats = daemon.stats();
  std::cout << edits << " edits: " << stats.hits << " hits, " << stats.compiles << " compiles, "
            << stats.warm_compiles << " warm\n";
  return stats;
}

TEST(Edits, WhatIsServedEqualsAFreshCompile) {
  EXPECT_GT(expect_fresh_results("", is_long_run() ? 400 : 40).hits, 5);
}

TEST(Edits, WhatIsServedEqualsAFreshCompileWithWarmHeaders) {
  const Stats stats = expect_fresh_results(bulk(), is_long_run() ? 100 : 16);
  EXPECT_GT(stats.warm_compiles, 3);
  EXPECT_GT(stats.hits, 0);
}

}  // namespace
}  // namespace kiln::test
