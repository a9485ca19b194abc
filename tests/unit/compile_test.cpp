#include <gtest/gtest.h>

#include "proto/values/compiler_log.hpp"
#include "server/daemon/pch/prefix.hpp"

namespace kiln::server {
namespace {

using Names = std::vector<std::string>;

TEST(Prefixes, EndAfterEachIncludeOutsideConditionsLongestFirst) {
  for (const auto& [source, rests] : std::vector<std::pair<std::string, Names>>{
           {"// note\n#include <a>\n#include \"b\" // b\nint x;",
            {"int x;", "#include \"b\" // b\nint x;"}},
           {"#define N 1\n#include <a>\n#define M 2\n", {"#define M 2\n"}},
           {"#if A\n#ifdef B\n#include <a>\n#endif\n#endif\nx", {"x"}},
           {"#include <a> /* two\nlines */\nx", {"x"}},
           {"#include MACRO\nx\n#include <b>", {"x\n#include <b>"}},
           {"#ifndef GUARD\n#include <a>\nint x;\n#endif", {}},
           {"#line 7\n#include <a>\n", {}},
           {"int x;\n#include <a>\n", {}},
           {"", {}}}) {
    Names found;
    for (const Prefix& prefix : prefixes_of(source, "a.cu"))
      found.push_back(source.substr(prefix.bytes));
    EXPECT_EQ(found, rests) << source;
  }
}

TEST(Prefixes, AreSharedBetweenFilesOnlyIfTheyAreTheSamePlainIncludes) {
  const auto identity = [](std::string_view source, std::string_view name = "a.cu") {
    return prefixes_of(source, name).at(0).identity;
  };
  const std::string plain = identity("#include <a>\n#include <b>\nint x;");
  EXPECT_EQ(identity("// other\n# include <a>\n\n#include <b>\nint y;", "b.cu"), plain);
  EXPECT_NE(identity("#include <b>\n#include <a>\n"), plain);
  EXPECT_NE(identity("#include \"a\"\n#include <b>\n"), plain);

  const std::string defined = identity("#define N 1\n#include <a>\nint x;");
  EXPECT_EQ(identity("#define N 1\n#include <a>\nint y;"), defined);
  EXPECT_NE(identity("#define N 2\n#include <a>\n"), defined);
  EXPECT_NE(identity("#define N 1\n#include <a>\n", "b.cu"), defined);
}

TEST(MacroUse, IsSeenInFilesOptionsAndExpressionsButNotInComments) {
  const auto in_header = [](const char* text) {
    proto::SourceSet sources;
    sources.entries = {{"@0/a.h", {std::make_shared<const proto::Contents>(text), ""}}};
    return MacroUse::of(sources, {}, {});
  };
  for (const char* text : {"__TIME__", "f(__DATE__)", "__TIME\\\nSTAMP__"})
    EXPECT_TRUE(in_header(text).clock) << text;
  EXPECT_FALSE(in_header("/* __TIME__ */ \"__DATE__\" MY__TIME__ __BASE_FILE__").clock);
  EXPECT_TRUE(in_header("__BASE_FILE__").base_file);
  EXPECT_FALSE(in_header("__FILE__").base_file);

  const MacroUse use =
      MacroUse::of({}, Names{"--define-macro=NOW=__TIME__"}, Names{"k<sizeof(__BASE_FILE__)>"});
  EXPECT_TRUE(use.clock);
  EXPECT_TRUE(use.base_file);
}

TEST(CompilerLog, GivesPositionsAsEditorsReadThemAndDropsBoilerplate) {
  EXPECT_EQ(proto::tidy_log("nvrtc: warning: Architectures prior to 'sm_75' are deprecated\n"
                            "@0/a (2).cu(12): error: no f(3): here\r\n"
                            "  case f(3): x;\n"
                            "       ^\n\n"
                            "Remark: The warnings can be suppressed with \"-diag-suppress <n>\"\n"
                            "ptxas info: f(): g(x): \x1b\xff\n"
                            "1 error detected in the compilation of \"@0/a.cu\".\n"
                            "Compilation terminated.\n"),
            "@0/a (2).cu:12: error: no f(3): here\n"
            "  case f(3): x;\n"
            "       ^\n"
            "ptxas info: f(): g(x): \uFFFD\uFFFD\n");
  EXPECT_EQ(proto::tidy_log("): 1\n1): 2"), "): 1\n1): 2\n");
  EXPECT_EQ(proto::tidy_log("\n"), "");
}

}  // namespace
}  // namespace kiln::server
