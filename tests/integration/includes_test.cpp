// Includes as a compiler resolves them, and nvcc's flags for them.

#include <gtest/gtest.h>

#include <filesystem>

#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

class Includes : public ::testing::Test {
 protected:
  void define(const std::string& file, int value) const {
    dir.write(file, concat("#define N ", value, '\n'));
  }
  [[nodiscard]] std::string quoted(const std::string& file) const {
    return concat('"', dir.path(file), '"');
  }
  [[nodiscard]] Request request(const std::string& head, Words flags = {}) const {
    Request made = file_request(dir.write("src/k.cu", head + '\n' + sized("N")));
    made.flags = std::move(flags);
    return made;
  }
  unsigned value_of(const std::string& head, Words flags = {}) {
    return size_in(client.compile(request(head, std::move(flags))));
  }

  TempDir dir;
  Daemon daemon;
  Client client = daemon.client();
};

TEST_F(Includes, ThatOnlyTheCompilerFindsAreNoErrorsUnlessTheyAreAbsent) {
  const std::string by_macro = "#define NAME \"n.h\"\n#include NAME";
  EXPECT_ERROR(value_of(by_macro), compile_failed, "n.h");
  EXPECT_EQ(daemon.stats().errors, 1);

  define("src/n.h", 3);
  EXPECT_EQ(size_in(daemon.client().compile(request(by_macro))), 3);
  EXPECT_EQ(value_of("#define NAME \"n.h\"\n#if __has_include(NAME)\n#define N 4\n#endif"), 4);
  EXPECT_EQ(daemon.stats().errors, 1);

  EXPECT_ERROR(value_of(by_macro + "\n#error later"), compile_failed, "later");
  EXPECT_EQ(daemon.stats().errors, 2);
}

TEST_F(Includes, EachKindFindsTheHeaderThatNvccDoesWithAndWithoutDebugInformation) {
  define("src/n.h", 1);
  define("src/sub/n.h", 2);
  dir.write("src/sub/outer.h", "#include \"n.h\"\n");
  define("n.h", 3);
  define("far/n.h", 4);
  dir.write("far/deep/up.h", "#include \"../n.h\"\n");
  dir.link("src/lib", "../far/deep");
  dir.link("far/deep/file.h", "../../n.h");
  define("src/my \u6838, \u00e9/a b.h", 5);
  dir.write("src/once.h", "#pragma once\nenum { N = 6 };\n");
  dir.link("src/soft.h", "once.h");
  std::filesystem::create_hard_link(dir.path("src/once.h"), dir.path("far/hard.h"));
  dir.link("far/soft.h", "hard.h");
  const auto if_has = [](const std::string& name) {
    return concat("#if __has_include(", name, ")\n#define N 7\n#else\n#define N 8\n#endif");
  };

  const std::vector<std::pair<std::string, unsigned>> cases = {
      {"#include \"sub/outer.h\"", 2},
      {"#include \"../n.h\"", 3},
      {"#include \"lib/up.h\"", 4},
      {"#include \"my \u6838, \u00e9/a b.h\"", 5},
      {"#define H \"sub/outer.h\"\n#include H", 2},
      {"#if 0\n#include \"absent.h\"\n#include \"/absent/x.h\"\n#endif\n#include \"n.h\"", 1},
      {"#include " + quoted("far/deep/up.h"), 4},
      {"#include " + quoted("src/lib/file.h"), 3},
      {concat("#include <", dir.path("src/lib/..//./n.h>")), 4},
      {concat("#define H ", quoted("src/sub/outer.h"), "\n#include H"), 2},
      {if_has(quoted("far/n.h")), 7},
      {if_has(quoted("far/absent.h")), 8},
      {concat("#define H ", quoted("src/n.h"), '\n', if_has("H")), 7},
      {concat("#include \"once.h\"\n#include \"soft.h\"\n#include ", quoted("src/once.h")), 6},
      {"#include \"once.h\"\n#include \"../far/hard.h\"\n#include \"../far/soft.h\"", 6}};
  for (const auto& [head, value] : cases) {
    SCOPED_TRACE(head);
    EXPECT_EQ(value_of(head), value);
    EXPECT_EQ(value_of(head, {"-lineinfo"}), value);
  }
}

TEST_F(Includes, AnAbsoluteOneIsCheckedOnEveryRequestAndSharedByCheckouts) {
  const std::string name = quoted("current/n.h");
  const Request asked = request(
      concat("#if __has_include(", name, ")\n#include ", name, "\n#else\n#define N 1\n#endif"));
  EXPECT_EQ(size_in(client.compile(asked)), 1);
  define("v2/n.h", 2);
  define("v3/n.h", 3);
  for (const unsigned version : {2U, 3U}) {
    std::filesystem::remove(dir.path("current"));
    dir.link("current", concat('v', version));
    EXPECT_EQ(size_in(client.compile(asked)), version);
  }
  const std::string copy = dir.write("other/k.cu", read_text(dir.path("src/k.cu")));
  EXPECT_EQ(client.compile(file_request(copy)).origin(), Origin::memory);

  dir.write("v3/n.h", "\nnonsense;\n");
  EXPECT_ERROR(client.compile(asked), compile_failed, dir.path("v3/n.h:2: error"));
  const Request by_macro = request(concat("#define H ", quoted("v2/n.h"), "\n#include H"));
  EXPECT_ERROR(client.compile(by_macro), invalid_argument, dir.path("v2/n.h"), "-I");
}

TEST_F(Includes, AnInMemorySourceFindsItsOwnHeadersThenThoseOnDisk) {
  define("inc/n.h", 1);
  define("inc/disk.h", 2);
  define("n.h", 3);
  for (const auto& [name, value] :
       std::vector<std::pair<std::string, unsigned>>{{"\"disk.h\"", 2},
                                                     {quoted("n.h"), 3},
                                                     {"\"n.h\"", 4},
                                                     {"\"../up.h\"", 5},
                                                     {"\"outer.h\"", 5}}) {
    const Source source = Source::text(concat("#include ", name, '\n', sized("N")), "gen/k.cu")
                              .with_header("gen/n.h", "#define N 4\n")
                              .with_header("up.h", "#define N 5\n")
                              .with_header("outer.h", "#include \"up.h\"\n");
    const Request asked{.source = source, .target = "sm_80", .include_dirs = {dir.path("inc")}};
    EXPECT_EQ(size_in(client.compile(asked)), value) << name;
  }
}

TEST_F(Includes, NvccsFlagsNameFoldersInItsOrderUnlessTheRequestIsStrict) {
  define("a/n.h", 1);
  define("b/n.h", 2);
  const std::string a = dir.path("a");
  const std::string b = dir.path("b");
  for (const Words& flags : std::vector<Words>{{"-I" + b},
                                               {"-I", b, "-I", a},
                                               {concat("--include-path=/absent,", b, ',', a)},
                                               {"-isystem", a, "-I=" + b},
                                               {"-I" + a, "-isystem=" + a, "--include-path", b},
                                               {"--system-include", b}}) {
    EXPECT_EQ(value_of("#include <n.h>", flags), 2) << join(flags, " ");
  }
  // nvcc would search `a` first.
  EXPECT_ERROR(value_of("#include <n.h>", {"-Xcompiler", "-I" + a, "--system-include", b}),
               invalid_argument, "outside -Xcompiler");
  EXPECT_ERROR(value_of("", {"-Xcompiler", "@flags.txt"}), invalid_argument, "outside -Xcompiler");
  EXPECT_ERROR(value_of("", {"-I"}), invalid_argument, "'-I'", "takes a path");
  Request strict = request("#include <n.h>", {"-I" + a});
  strict.strict = true;
  EXPECT_ERROR(client.compile(strict), invalid_argument, "is refused");
  EXPECT_ERROR(
      client.compile({.source = Source::library("saxpy"), .target = "sm_80", .flags = {"-I" + a}}),
      invalid_argument, "library kernel");
}

TEST_F(Includes, PreIncludesComeInOrderFromTheWorkingFolderTheIncludeFoldersOrTheToolkit) {
  define("inc/n.h", 1);
  dir.write("more/add.h", "#include \"one.h\"\nenum { M = N + ONE };\n#undef N\n#define N M\n");
  dir.write("more/one.h", "#define ONE 1\n");
  const Words flags = {"-I" + dir.path("inc"), "-include", "n.h",
                       "--pre-include=" + dir.path("more/add.h")};
  EXPECT_EQ(value_of("", flags), 2);
  define("inc/n.h", 2);
  EXPECT_EQ(value_of("", flags), 3);
  EXPECT_EQ(value_of("#define N sizeof(std::int16_t)", {"-include", "cstdint"}), 2);
  EXPECT_ERROR(value_of("", {"-include", "absent.h"}), compile_failed, "absent.h");

  define("n.h", 9);
  dir.write("src/k.cu", "static_assert(N == 9);\n" + sized("N"));
  const Finished finished = daemon.kiln(
      {"compile", "src/k.cu", "--target=sm_80", "--", "-Iinc", "-include", "n.h"}, dir.path());
  EXPECT_EQ(finished.status, 0) << finished.err;
}

}  // namespace
}  // namespace kiln::test
