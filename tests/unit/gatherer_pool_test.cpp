#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <list>

#include "base/text.hpp"
#include "proto/gather/gatherer_pool.hpp"
#include "proto/wire/decoder.hpp"
#include "proto/wire/encoder.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/program.hpp"
#include "tests/unit/contents.hpp"

namespace kiln::proto {
namespace {

namespace fs = std::filesystem;
using test::TempDir;

std::string dump(const SourceSet& sources) {
  std::string text = concat(sources.main, ' ', join(sources.include_dirs, ":"));
  for (const auto& [path, entry] : sources.entries) {
    text += concat('\n', path, ' ', entry.link, entry.contents ? entry.contents->text() : "");
  }
  return text;
}

struct Project {
  Project() {
    dir.write("src/k.cu",
              "#include \"a.h\"\n#include <sub/b.h>\n#include \"link.h\"\n#include "
              "\"dangling.h\"\n#include <none.h>\n");
    for (const char* name :
         {"v1/a.h", "v1/sub/b.h", "v2/a.h", "far/one.h", "far/two.h", "first/other.h"})
      dir.write(name, concat("// ", name));
    dir.link("current", "v1");
    dir.link("src/link.h", "../far/one.h");
    dir.link("src/dangling.h", "../far/later.h");
    dir.write("last-write", "");
  }

  [[nodiscard]] SourceSpec spec() const {
    return {.main = dir.path("src/k.cu"),
            .include_dirs = {dir.path("absent"), dir.path("first"), dir.path("current")}};
  }

  TempDir dir;
};

void relink(const TempDir& dir, const char* name, const char* target) {
  fs::remove(dir.path(name));
  dir.link(name, target);
}

std::vector<std::function<void(const TempDir&)>> all_changes() {
  return {[](auto& dir) {
            const auto modified = fs::last_write_time(dir.path("v1/a.h"));
            fs::last_write_time(dir.write("v1/a.h", "// v9/a.h"), modified);
          },
          [](auto& dir) { fs::remove(dir.path("v1/sub/b.h")); },
          [](auto& dir) { dir.write("src/a.h", "shadows from beside the source"); },
          [](auto& dir) { dir.write("first/sub/b.h", "shadows from a new subfolder"); },
          [](auto& dir) { dir.write("absent/a.h", "shadows from a new include folder"); },
          [](auto& dir) { dir.write("v1/none.h", "was nowhere"); },
          [](auto& dir) { dir.write("far/later.h", "a link gains its target"); },
          [](auto& dir) { relink(dir, "current", "v2"); },
          [](auto& dir) { relink(dir, "src/link.h", "../far/two.h"); },
          [](auto& dir) {
            fs::rename(dir.path("v1"), dir.path("old"));
            fs::rename(dir.path("v2"), dir.path("v1"));
          }};
}

TEST(GathererPool, ReusesAGathererUntilAnythingThatItLookedAtChanges) {
  const auto changes = all_changes();
  const std::list<Project> projects(changes.size());
  ASSERT_TRUE(test::eventually(
      [&] { return stamp_of(projects.back().dir.path("last-write"))->is_settled(); }));

  GathererPool pool;
  auto change = changes.begin();
  for (const Project& project : projects) {
    SCOPED_TRACE(change - changes.begin());
    const SourceSet before = pool.borrow(project.spec())->sources();
    EXPECT_EQ(pool.borrow(project.spec())->sources().entries.serial(), before.entries.serial());
    if ((change - changes.begin()) % 2 == 0) project.dir.write("src/unrelated.o", "");
    EXPECT_EQ(pool.borrow(project.spec())->sources().entries.serial(), before.entries.serial());

    (*change++)(project.dir);
    FileCache files;
    const std::string fresh = dump(Gatherer(project.spec(), files).sources());
    EXPECT_NE(fresh, dump(before));
    EXPECT_EQ(dump(pool.borrow(project.spec())->sources()), fresh);
  }
}

// A new process, which asks a daemon that remembers only what `earlier` gave it.
CompileRequest request_after(const CompileRequest& earlier, const SourceSpec& spec) {
  const auto recall = [&](const RecallRequest& asked) {
    const bool is_known = earlier.remember && earlier.remember->name == asked.name;
    return is_known ? RecallReply{{}, earlier.remember->receipt, 7} : RecallReply();
  };
  CompileRequest request;
  GathererPool().borrow(spec, recall).fill(request);
  return request;
}

TEST(GathererPool, RecallsAnotherProcesssFilesUntilAnythingThatItLookedAtChanges) {
  const auto changes = all_changes();
  const std::list<Project> projects(changes.size());
  ASSERT_TRUE(test::eventually(
      [&] { return stamp_of(projects.back().dir.path("last-write"))->is_settled(); }));

  auto change = changes.begin();
  for (const Project& project : projects) {
    SCOPED_TRACE(change - changes.begin());
    const CompileRequest first = request_after({}, project.spec());
    if ((change - changes.begin()) % 2 == 0) project.dir.write("src/unrelated.o", "");
    const CompileRequest second = request_after(first, project.spec());
    EXPECT_EQ(second.recalled, 7);
    EXPECT_FALSE(second.remember);
    SourceSet completed = second.sources.value();
    EXPECT_TRUE(completed.entries.empty());
    completed.entries = first.sources.value().entries;
    EXPECT_EQ(dump(completed), dump(first.sources.value()));

    (*change++)(project.dir);
    const CompileRequest third = request_after(first, project.spec());
    FileCache files;
    EXPECT_EQ(third.recalled, 0);
    EXPECT_EQ(dump(third.sources.value()), dump(Gatherer(project.spec(), files).sources()));
  }
}

TEST(GathererPool, GivesNoReceiptForAFileThatCouldChangeUnseen) {
  const Project project;
  CompileRequest request;
  ASSERT_TRUE(test::eventually([&] {
    const std::string path = project.dir.write("v1/a.h", "just written");
    request = request_after({}, project.spec());
    return !stamp_of(path)->is_settled();
  }));
  EXPECT_FALSE(request.remember);
  EXPECT_TRUE(
      test::eventually([&] { return request_after({}, project.spec()).remember.has_value(); }));
}

TEST(GathererPool, GathersOnceForTextsWithTheSameIncludes) {
  const Project project;
  ASSERT_TRUE(
      test::eventually([&] { return stamp_of(project.dir.path("last-write"))->is_settled(); }));
  GathererPool pool;
  const auto gather = [&](const std::string& code) {
    SourceSpec spec = project.spec();
    spec.main = "./made/k.cu";
    spec.main_in_memory = true;
    spec.in_memory = {{spec.main, text(code)},
                      {"own.h", text("// " + std::to_string(code.size()))}};
    const SourceSet sources = pool.borrow(spec)->sources();
    FileCache files;
    EXPECT_EQ(dump(sources), dump(Gatherer(spec, files).sources()));
    return sources.entries.original().serial();
  };
  const auto first = gather("#include <a.h>\nint x;");
  EXPECT_EQ(gather("typedef int T;\n#include <a.h>\n"), first);
  EXPECT_EQ(gather("#include <a.h>\nint x;"), first);
  EXPECT_NE(gather("#include <sub/b.h>\nint x;"), first);
  EXPECT_NE(gather("#include \"a.h\"\nint x;"), first);
  EXPECT_ERROR(gather(concat("#include <a.h>\n", '\0')), invalid_argument, "NUL");
}

TEST(GathererPool, SeesAHeaderThatArrivesThroughALinkThatWasMadeDangling) {
  const Project project;
  GathererPool pool;
  const auto gather_once_settled = [&](const char* folder) {
    EXPECT_TRUE(test::eventually([&] { return stamp_of(project.dir.path(folder))->is_settled(); }));
    return dump(pool.borrow(project.spec())->sources());
  };
  fs::create_directory(project.dir.path("generated"));
  gather_once_settled("generated");
  project.dir.link("v1/none.h", "../generated/none.h");
  gather_once_settled("v1");
  project.dir.write("generated/none.h", "here at last");
  EXPECT_SAYS(gather_once_settled("v1"), "here at last");
}

TEST(GathererPool, FollowsTheWorkingFolder) {
  const TempDir dir;
  for (const char* name : {"one/k.cu", "two/k.cu"}) dir.write(name, name);
  ASSERT_TRUE(test::eventually([&] { return stamp_of(dir.path("two/k.cu"))->is_settled(); }));
  const fs::path start = fs::current_path();
  GathererPool pool;
  for (const std::string folder : {"one", "two"}) {
    fs::current_path(dir.path(folder));
    EXPECT_EQ(pool.borrow({.main = "k.cu"})->sources().main_contents().text(), folder + "/k.cu");
  }
  fs::current_path(start);
}

TEST(ListSlots, ALongListCrossesAConnectionOnceUntilTheSlotsAreFull) {
  const auto list_of = [](std::size_t size) {
    SourceEntries::Map entries;
    while (entries.size() < size) entries[concat("@0/", entries.size())];
    return SourceSet{.entries = SourceEntries(entries), .main = "@0/0", .include_dirs = {}};
  };
  Encoder encoder;
  Decoder decoder;
  const auto frame_for = [&](const SourceSet& sources) {
    const std::string payload = encoder.frame({1, CompileRequest{.sources = sources}}).substr(4);
    EXPECT_EQ(dump(std::get<CompileRequest>(decoder.message(payload).body).sources.value()),
              dump(sources));
    return payload;
  };
  const SourceSet first = list_of(500);
  const SourceSet second = list_of(600);
  EXPECT_GT(frame_for(first).size(), 5000);
  EXPECT_GT(frame_for(second).size(), 5000);
  EXPECT_LT(frame_for(first).size(), 200);
  EXPECT_ERROR(Decoder().message(frame_for(second)), protocol, "never sent");
  frame_for(list_of(19000));
  EXPECT_GT(frame_for(first).size(), 5000);
}

}  // namespace
}  // namespace kiln::proto
