#include <gtest/gtest.h>

#include "proto/values/compiler_log.hpp"
#include "proto/worker/source_pack.hpp"
#include "server/daemon/snapshots/script.hpp"
#include "server/scan/survey.hpp"

namespace kiln::server {
namespace {

using Names = std::vector<std::string>;

TEST(Prefixes, EndAfterEachIncludeOutsideConditions) {
  for (const auto& [source, rests] : std::vector<std::pair<std::string, Names>>{
           {"// note\n#include <a>\n#include \"b\" // b\nint x;",
            {"#include \"b\" // b\nint x;", "int x;"}},
           {"#define N 1\n#include <a>\n#define M 2\n", {"#define M 2\n"}},
           {"#if A\n#ifdef B\n#include <a>\n#endif\n#endif\nx", {"x"}},
           {"#include <a> /* two\nlines */\nx", {"x"}},
           {"#include MACRO\nx\n#include <b>", {"x\n#include <b>"}},
           {"#ifndef GUARD\n#include <a>\nint x;\n#endif\ny", {"y"}},
           {"#line 7\n#include <a>\n", {}},
           {"int x;\n#include <a>\ny", {"y"}},
           {"auto s = R\"(\n#include <a>\n)\";\n", {}},
           {"#include <a>\n// why?\?\n#include <b>\nx", {"// why?\?\n#include <b>\nx", "x"}},
           {"#include <a>\nx // ??\?/\n#include <b>\n", {"x // ??\?/\n#include <b>\n"}},
           {"#include <a> /*\n?\?- */\n", {}},
           {"%:if 0\n#include <a>\n%:endif\n", {}},
           {"", {}}}) {
    Names found;
    for (const Prefix& prefix : prefixes_of(source)) found.push_back(source.substr(prefix.bytes));
    EXPECT_EQ(found, rests) << source;
  }
}

Digest key_of_prefix(const std::string& source, const std::string& name = "a.cu",
                     Names options = {}, bool keys_own_text = false) {
  Task task{.sources = {}, .options = std::move(options), .names = {}};
  task.sources.main = "@0/" + name;
  task.sources.entries = {
      {"@0", {}}, {task.sources.main, {std::make_shared<const proto::Contents>(source), ""}}};
  orders::OrderT order;
  order.options = task.options;
  proto::add_main_file(task.sources, order);
  return Script(task, order, {},
                {.shares_name = true, .opens_macros = true, .keys_own_text = keys_own_text})
      .last_prefix()
      .key;
}

TEST(Scripts, SharePrefixesThatDifferOnlyInNameCommentsAndUnusedValues) {
  const Digest plain = key_of_prefix("#include <a>\n#include <b>\nint x;");
  EXPECT_EQ(key_of_prefix("// other\n# include <a>\n\n#include <b>\nint y;", "b.cu"), plain);
  EXPECT_NE(key_of_prefix("#include <b>\n#include <a>\n"), plain);
  EXPECT_NE(key_of_prefix("#include \"a\"\n#include <b>\n"), plain);

  EXPECT_EQ(key_of_prefix("#define N 1\n#include <a>\nint x;"),
            key_of_prefix("#define N 2\n#include <a>\nint y;", "b.cu"));
  EXPECT_NE(key_of_prefix("#define N 1\nint a[N];\n#include <a>\n"),
            key_of_prefix("#define N 2\nint a[N];\n#include <a>\n"));
  EXPECT_NE(key_of_prefix("int a[N];\n#include <a>\n", "a.cu", {"--define-macro=N=1"}),
            key_of_prefix("int a[N];\n#include <a>\n", "a.cu", {"--define-macro=N=2"}));
}

TEST(Scripts, ShareNothingThatALineTableHasNoRoomForOrAGuestCouldHideIn) {
  const std::string code = "int x;\n#include <a>\n";
  const Names lines = {"--generate-line-info"};
  EXPECT_EQ(key_of_prefix(code), key_of_prefix(code, "bb.cu"));
  EXPECT_EQ(key_of_prefix(code, "a.cu", lines), key_of_prefix(code, "b.cu", lines));
  EXPECT_NE(key_of_prefix(code, "a.cu", lines), key_of_prefix(code, "bb.cu", lines));
  EXPECT_NE(key_of_prefix("// 1\n#include <a>\n", "a.cu", {}, true),
            key_of_prefix("// 2\n#include <a>\n", "a.cu", {}, true));
}

TEST(TheClock, IsSeenInFilesOptionsAndExpressionsButNotInComments) {
  const auto in_header = [](const char* text) {
    proto::SourceSet sources;
    sources.entries = {{"@0/a.h", {std::make_shared<const proto::Contents>(text), ""}}};
    return spells_the_clock(sources, {}, {});
  };
  for (const char* text : {"__TIME__", "f(__DATE__)", "__TIME\\\nSTAMP__"})
    EXPECT_TRUE(in_header(text)) << text;
  EXPECT_FALSE(in_header("/* __TIME__ */ \"__DATE__\" MY__TIME__ __BASE_FILE__"));
  EXPECT_TRUE(spells_the_clock({}, Names{"--define-macro=NOW=__TIME__"}, {}));
  EXPECT_TRUE(spells_the_clock({}, {}, Names{"k<sizeof(__DATE__)>"}));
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
