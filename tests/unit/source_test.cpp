#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <thread>

#include "base/text.hpp"
#include "proto/gather/gatherer.hpp"
#include "proto/source/lexer.hpp"
#include "proto/values/limits.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/sources.hpp"
#include "tests/support/temp_dir.hpp"
#include "tests/unit/contents.hpp"

namespace kiln::proto {
namespace {

using Names = std::vector<std::string>;
using Cases = std::vector<std::pair<std::string, std::string>>;

// "@0/ @0/a.cu @0/b.h>@1/b.h": folders, files and links.
std::string layout(const SourceSet& sources) {
  Names names;
  for (const auto& [path, entry] : sources.entries)
    names.push_back(
        concat(path, entry.is_folder() ? "/" : "", entry.link.empty() ? "" : ">", entry.link));
  return join(names, " ");
}

TEST(Lexer, CutsTextIntoPreprocessingTokens) {
  for (const auto& [source, expected] : Cases{
           {"a/* x */b // y\nc", "a|b|c"},
           {"a /*/ b */ c /* open", "a|c"},
           {"// comment \\\n goes on\nx", "x"},
           {"na\\\nme na\\\r\nme", "name|name"},
           {"1'000 1e+5 .5f 1+2", "1'000|1e+5|.5f|1|+|2"},
           {R"("a\"//" '"' x)", R"("a\"//"|'"'|x)"},
           {"u8R\"x()\"\n)x\" y", "u8R\"x()\"\n)x\"|y"},
           {"FOOR\"(\" y", "FOOR|\"(\"|y"},
           {"don't\nx", "don|'t|x"},
           {"R\"(open", "R\"(open"},
           {"\"ends in \\", "\"ends in \\"},
       }) {
    Names tokens;
    Lexer lexer(source);
    for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next())
      tokens.push_back(token.text());
    EXPECT_EQ(join(tokens, "|"), expected) << source;
  }
}

TEST(IncludeScan, FindsExactlyTheHeadersThatAreSpelledOut) {
  for (const auto& [source, expected] : Cases{
           {"#include \"a.h\"\r\n  #  include<b/c.h>", "\"a.h <b/c.h"},
           {"/* x */ # /* y\n */ include /* z */ <a>", "<a"},
           {"#inc\\\nlude \\\n <a\\\nb>", "<ab"},
           {"#include <a//b'c>\n#include <d>", "<a//b'c <d"},
           {"#if 0\n#error don't\n#include <a>\n#endif", "<a"},
           {"#if __has_include(<a>) && __has_include ( \"b\" )", "<a \"b"},
           {"#include_next <a>\n#if __has_include_next(<b>)", "<a+ <b+"},
           {"// #include <a>\n/*\n#include <b>\n*/\n// \\\n#include <c>", ""},
           {"auto s = R\"x(\n#include <a>\n)\"\n#include <b>\n)x\";\n#include <c>", "<c"},
           {"x #include <a>\n#\ninclude <b>\n\"__has_include(<c>)\"", ""},
           {"#include MACRO\n#include <>\n#include <open\n#include\n<a>", ""},
       }) {
    Names found;
    for (const Include& each : scan_includes(source))
      found.push_back(concat(each.quoted ? '"' : '<', each.name, each.next ? "+" : ""));
    EXPECT_EQ(join(found, " "), expected) << source;
  }
}

struct Gathering : testing::Test {
  // Gathers src/a.cu, which holds `source`.
  Gatherer gather(std::string_view source, Names include_dirs = {}) {
    for (std::string& folder : include_dirs) folder = dir.path(folder);
    return Gatherer({.main = dir.write("src/a.cu", source), .include_dirs = include_dirs}, files);
  }
  std::string gathered(std::string_view source, Names include_dirs = {}) {
    return layout(gather(source, std::move(include_dirs)).sources());
  }
  void touch(const Names& names) const {
    for (const std::string& name : names) dir.write(name, "");
  }

  test::TempDir dir;
  FileCache files;
};

TEST_F(Gathering, SearchesInTheCompilersOrder) {
  touch({"src/x.h", "src/unused.h", "one/x.h", "two/x.h", "two/y.h"});
  const Names dirs = {"one", "absent", "two", "one"};
  EXPECT_EQ(gathered("#include \"x.h\"", dirs), "@0/ @0/a.cu @0/x.h @1/ @2/");
  EXPECT_EQ(gathered("#include <x.h>", dirs), "@0/ @0/a.cu @1/ @1/x.h @2/");
  EXPECT_EQ(gathered("#include \"y.h\"", dirs), "@0/ @0/a.cu @1/ @2/ @2/y.h");
  EXPECT_EQ(gathered("#include_next <x.h>", dirs), "@0/ @0/a.cu @1/ @1/x.h @2/ @2/x.h");
  EXPECT_EQ(gather("", dirs).sources().include_dirs, (Names{"@1", "@2"}));
}

TEST_F(Gathering, DropsAByteOrderMark) {
  touch({"src/x.h"});
  const Gatherer gatherer = gather("\xEF\xBB\xBF#include \"x.h\"");
  EXPECT_EQ(gatherer.sources().main_contents().text(), "#include \"x.h\"");
  EXPECT_EQ(layout(gatherer.sources()), "@0/ @0/a.cu @0/x.h");
}

TEST_F(Gathering, RaisesATreesTopOnlyForAHeaderThatExists) {
  touch({"inc/x.h"});
  EXPECT_EQ(gathered("#include \"../inc/absent.h\""), "@0/ @0/a.cu");
  const Gatherer gatherer = gather("#include \"../inc/x.h\"", {"inc"});
  EXPECT_EQ(layout(gatherer.sources()), "@0/ @0/inc/ @0/inc/x.h @0/src/ @0/src/a.cu");
  EXPECT_EQ(gatherer.sources().main, "@0/src/a.cu");
  EXPECT_EQ(gatherer.tree_folders(), Names{dir.path()});
}

TEST_F(Gathering, KeepsLinksAndClimbsFromWhereTheyLead) {
  dir.write("far/deep/x.h", "#include \"../y.h\"");
  touch({"far/y.h", "src/y.h", "src/z.h"});
  dir.link("src/lib", "../far/deep");
  const Gatherer gatherer = gather("#include \"lib/x.h\"");
  EXPECT_EQ(layout(gatherer.sources()),
            "@0/ @0/a.cu @0/lib>@1/deep @1/ @1/deep/ @1/deep/x.h @1/y.h");
  EXPECT_EQ(gatherer.sources().resolve("@0/lib/../y.h").path, "@1/y.h");

  // Two names stay one file, or `#pragma once` would fail.
  dir.link("src/alias.h", "z.h");
  EXPECT_EQ(gathered("#include \"alias.h\"\n#include \"z.h\""),
            "@0/ @0/a.cu @0/alias.h>@0/z.h @0/z.h");
}

TEST_F(Gathering, EndsOnCyclesOfIncludesAndLinks) {
  dir.write("src/x.h", "#include \"here/x.h\"\n#include \"a.cu\"\n#include \"loop\"");
  dir.link("src/here", ".");
  dir.link("src/loop", "loop");
  EXPECT_EQ(gathered("#include \"x.h\""), "@0/ @0/a.cu @0/here>@0 @0/x.h");
}

TEST_F(Gathering, RefusesAFifoOrABinaryFileOnlyOnceItIsNeeded) {
  const std::string binary = dir.write("src/binary.h", std::string_view("\n\0", 2));
  const std::string fifo = dir.path("src/fifo.h");
  ASSERT_EQ(::mkfifo(fifo.c_str(), 0600), 0);
  Gatherer gatherer = gather("#if 0\n#include \"fifo.h\"\n#include \"binary.h\"\n#endif");
  EXPECT_EQ(layout(gatherer.sources()), "@0/ @0/a.cu");
  EXPECT_ERROR(gatherer.add_existing(Names{"@0/fifo.h"}), invalid_argument, fifo, "regular file");
  EXPECT_ERROR(gatherer.add_existing(Names{"@0/binary.h"}), invalid_argument, binary + ":2", "NUL");
  EXPECT_ERROR(Gatherer({.main = fifo}, files), invalid_argument, "not a regular file");
  EXPECT_ERROR(Gatherer({.main = dir.path("src")}, files), invalid_argument, "not a regular file");
  EXPECT_ERROR(Gatherer({.main = dir.path("no/b.cu")}, files), not_found, "no/b.cu");
}

TEST_F(Gathering, SearchesInMemoryHeadersBeforeIncludeFolders) {
  touch({"inc/x.h", "inc/y.h"});
  SourceSpec spec{.main = "a.cu", .main_in_memory = true, .include_dirs = {dir.path("inc")}};
  spec.in_memory = {
      {"a.cu", text("#include <x.h>")}, {"x.h", text("#include <y.h>")}, {"sub/z.h", text("")}};
  const Gatherer gatherer(spec, files);
  EXPECT_EQ(layout(gatherer.sources()), "@0/ @0/a.cu @0/sub/ @0/sub/z.h @0/x.h @1/ @1/y.h");
  EXPECT_EQ(gatherer.tree_folders(), (Names{"", dir.path("inc")}));

  for (const char* name : {"/x.h", "../x.h", ".", "./x.h", "x.h/y.h", "sub"}) {
    SourceSpec bad = spec;
    bad.in_memory[name] = text("");
    EXPECT_ERROR(Gatherer(bad, files), invalid_argument, "cannot name an in-memory file") << name;
  }
}

TEST_F(Gathering, GivesTheSameSetForTheSameLayoutElsewhere) {
  // The folders' names sort the other way round in the second place.
  for (const auto& [source, headers] : Cases{{"a", "b"}, {"z/deeper", "c"}}) {
    dir.write(headers + "/sub/x.h", "#include \"../y.h\"");
    touch({headers + "/y.h"});
    const Gatherer gatherer({.main = dir.write(source + "/k.cu", "#include <sub/x.h>"),
                             .include_dirs = {dir.path(headers)}},
                            files);
    EXPECT_EQ(layout(gatherer.sources()), "@0/ @0/k.cu @1/ @1/sub/ @1/sub/x.h @1/y.h");
  }
}

TEST_F(Gathering, AddsFailedLookUpsThatExistWithWhatTheyInclude) {
  dir.write("src/sub/x.h", "#include \"y.h\"");
  touch({"src/sub/y.h", "src/file"});
  Gatherer gatherer = gather("#include MACRO");
  EXPECT_FALSE(
      gatherer.add_existing(Names{"@0/absent.h", "@0/file/", "@0/sub", dir.path("absent")}));
  EXPECT_TRUE(gatherer.add_existing(Names{"@0/absent.h", "@0/sub/"}));
  EXPECT_TRUE(gatherer.add_existing(Names{"@0/sub/x.h"}));
  EXPECT_EQ(layout(gatherer.sources()), "@0/ @0/a.cu @0/sub/ @0/sub/x.h @0/sub/y.h");
  EXPECT_FALSE(gatherer.add_existing(Names{"@0/sub/x.h"}));
}

TEST_F(Gathering, AddsNothingFromOutsideItsRoots) {
  touch({"outside.h", "src2/outside.h"});
  Gatherer gatherer = gather("");
  const auto add = [&](const std::string& path) { return gatherer.add_existing(Names{path}); };
  EXPECT_ERROR(add("@0/../outside.h"), invalid_argument, dir.path("outside.h"), "-I");
  EXPECT_ERROR(add("@0/../src2/outside.h"), invalid_argument, "lies outside");
  EXPECT_ERROR(add(dir.path("outside.h")), invalid_argument, "lies outside");
  EXPECT_ERROR(add(dir.path("src/../outside.h")), invalid_argument, "lies outside");
  for (const char* path : {"", "@0", "@/a", "@1/a", "@-1/a", "outside.h"})
    EXPECT_ERROR(add(path), protocol, "in no tree") << path;
  EXPECT_EQ(layout(gatherer.sources()), "@0/ @0/a.cu");

  // Nor in two steps, by raising the tree's top first.
  EXPECT_TRUE(add("@0/../"));
  EXPECT_ERROR(add("@0/outside.h"), invalid_argument, "lies outside");
  EXPECT_ERROR(add("@0/src2/"), invalid_argument, "lies outside");
  EXPECT_ERROR(add(dir.path("outside.h")), invalid_argument, "lies outside");
  EXPECT_TRUE(gatherer.sources().aliases.empty());
}

TEST_F(Gathering, GivesUpAfterTooManyRounds) {
  Gatherer gatherer = gather("");
  const auto add = [&](int round) {
    touch({concat("src/", round)});
    return gatherer.add_existing(Names{concat("@0/", round)});
  };
  for (int round = 0; round < limits::discovery_rounds; ++round) ASSERT_TRUE(add(round));
  EXPECT_ERROR(add(-1), limit_exceeded, "Spell their names out");
}

TEST_F(Gathering, SeesAnEditWithSizeAndMtimeRestored) {
  const std::string path = dir.write("a.cu", "one");
  const auto read = [&] {
    return Gatherer({.main = path}, files).sources().entries.map().at("@0/a.cu").contents;
  };
  const auto edit = [&](std::string_view bytes) {
    const auto modified = std::filesystem::last_write_time(path);
    dir.write("a.cu", bytes);
    std::filesystem::last_write_time(path, modified);
  };
  EXPECT_EQ(read()->text(), "one");
  edit("two");
  EXPECT_EQ(read()->text(), "two");

  // Once the file has settled, only its stamp is compared.
  const ContentsPtr fresh = read();
  while (!stamp_of(path).value_or(FileStamp{}).is_settled())
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_EQ(read(), fresh);
  EXPECT_EQ(read(), fresh);
  edit("six");
  EXPECT_EQ(read()->text(), "six");
}

SourceSet small_set() {
  return {.entries = {{"@0", {}},
                      {"@0/a.cu", {text("a"), ""}},
                      {"@0/sub", {}},
                      {"@0/link", {nullptr, "@0/sub"}}},
          .main = "@0/a.cu",
          .include_dirs = {"@0/sub"}};
}

TEST(SourceSet, CutsAFailedLookUpAtTheFirstMissingComponent) {
  const SourceSet sources = small_set();
  EXPECT_EQ(sources.resolve("@0/./link/../a.cu").entry, &sources.entries.map().at("@0/a.cu"));
  for (const auto& [path, expected] : Cases{{"@0/x.h", "@0/x.h"},
                                            {"@0/cuda/std/x", "@0/cuda/"},
                                            {"@0/link/x.h", "@0/sub/x.h"},
                                            {"@0/no/../a.cu", "@0/no/"},
                                            {"@0/../x.h", "@0/../x.h"},
                                            {"/x.h", "/x.h"},
                                            {"@0/a.cu/x.h", ""},
                                            {"@7/x.h", ""}}) {
    EXPECT_EQ(sources.resolve(path).entry, nullptr) << path;
    EXPECT_EQ(sources.resolve(path).path, expected) << path;
  }
}

TEST(SourceSet, RefusesWhatCouldReachOutsideItsFolder) {
  EXPECT_NO_THROW(small_set().validate());
  const auto with = [](const std::string& path, SourceEntry entry) {
    SourceSet sources = small_set();
    test::put(sources, path, std::move(entry));
    sources.validate();
  };
  for (const std::string& path :
       Names{"", "/", "/x", "..", "x", "@", "@0/..", "@0/.", "@0/", "@0//x", "@0/../x", "@0/no/x",
             "@0/a.cu/x", "@0/link/x", std::string("@0/..\0", 6),
             "@0/" + std::string(limits::path_bytes, 'x')}) {
    EXPECT_ERROR(with(path, {}), invalid_argument, "malformed") << path;
  }
  for (const char* target : {"/", "..", "@0/..", "@0/absent", "@0/link", "@0/x"})
    EXPECT_ERROR(with("@0/x", {nullptr, target}), invalid_argument, "does not link") << target;
  EXPECT_ERROR(with("@1", {nullptr, "@0"}), invalid_argument, "not in a tree");
  EXPECT_ERROR(with("@0/a.cu", {}), invalid_argument, "'@0/a.cu' is not a file");
  EXPECT_ERROR(with("@0/sub", {text(""), ""}), invalid_argument, "'@0/sub' is not a folder");

  for (const auto& [spelled, folder] : Cases{{"/x", "/"}, {"/x", "@0/.."}, {"x", "@0"}}) {
    SourceSet sources = small_set();
    sources.aliases[spelled] = folder;
    EXPECT_ERROR(sources.validate(), invalid_argument, "malformed") << spelled << ' ' << folder;
  }
}

TEST(SourceSet, FindsAnAbsolutePathUnderTheLongestAliasOrPlace) {
  SourceSet sources = small_set();
  sources.aliases = {{"/src/far", "@0/sub"}};
  sources.places = {"/src", "", "/"};
  for (const auto& [absolute, name] : Cases{{"/src", "@0"},
                                            {"/src/a.cu", "@0/a.cu"},
                                            {"/src2/x.h", "@2/src2/x.h"},
                                            {"/", "@2"},
                                            {"@1/x.h", "@1/x.h"}}) {
    EXPECT_EQ(sources.in_trees(absolute), name);
    EXPECT_EQ(sources.in_place(name), absolute);
  }
  EXPECT_EQ(sources.resolve("/src/far/x.h").path, "@0/sub/x.h");
}

TEST(SourceSet, RefusesTooManyBytesOrEntries) {
  SourceSet large = small_set();
  const ContentsPtr mebibyte = text(std::string(limits::mebibyte, ' '));
  for (std::size_t i = 0; i < limits::source_bytes / limits::mebibyte; ++i)
    test::put(large, concat("@0/", i), {mebibyte, ""});
  EXPECT_ERROR(large.validate(), limit_exceeded, "the limits are");

  SourceSet many = small_set();
  SourceEntries::Map entries = many.entries.map();
  while (entries.size() < limits::source_entries) entries[concat("@0/", entries.size())];
  many.entries = SourceEntries(entries);
  EXPECT_NO_THROW(many.validate());
  test::put(many, "@1", {});
  EXPECT_ERROR(many.validate(), limit_exceeded, "20001 files");
}

}  // namespace
}  // namespace kiln::proto
