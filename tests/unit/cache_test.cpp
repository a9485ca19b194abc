#include <gtest/gtest.h>

#include <filesystem>
#include <set>
#include <thread>

#include "base/text.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/store/local/disk_tier.hpp"
#include "server/daemon/store/local/entry_file.hpp"
#include "server/daemon/store/local/memory_tier.hpp"
#include "tests/support/sources.hpp"
#include "tests/support/temp_dir.hpp"

namespace kiln::server {
namespace {

using Names = std::vector<std::string>;

proto::SourceEntry file(const char* text) {
  return {.contents = std::make_shared<const proto::Contents>(text), .link = ""};
}

Job sample_job() {
  Job job;
  job.sources = {.entries = {{"@0", {}}, {"@0/a.cu", file("a")}, {"@0/b.h", file("")}},
                 .main = "@0/a.cu",
                 .include_dirs = {"@0", "@1"}};
  job.kernels = {"k", "l"};
  job.options = {"-a", "-b"};
  job.target = proto::Target::parse("sm_90");
  job.features = proto::FeatureSet::of(job.target);
  return job;
}

Digest key_of(const Job& job, const Digest& builder) {
  return make_key(request_digest(JobSummary::in_brief(job)), builder);
}

TEST(Keys, ChangeWithEveryField) {
  const Digest builder = sha256("builder");
  std::set keys = {key_of(sample_job(), builder)};
  EXPECT_TRUE(keys.contains(key_of(sample_job(), builder)));
  EXPECT_TRUE(keys.insert(key_of(sample_job(), sha256("another"))).second);

  for (const auto change : std::initializer_list<void (*)(Job&)>{
           [](Job& job) { job.target.capability = 89; },
           [](Job& job) { job.target.scope = proto::Target::Scope::exact; },
           [](Job& job) { job.target.format = Format::ptx; },
           [](Job& job) { job.features = proto::FeatureSet::of(job.target, Names{"tma"}); },
           [](Job& job) { job.kernels = {"l", "k"}; },
           [](Job& job) { job.kernels = {"kl"}; },
           [](Job& job) { job.options = {"-b", "-a"}; },
           [](Job& job) { job.options = {"-a-", "b"}; },
           [](Job& job) { job.options.push_back(std::exchange(job.kernels, {"l"}).front()); },
           [](Job& job) { job.host_options = {"-fopenmp"}; },
           [](Job& job) { job.host_options = {std::exchange(job.options, {"-a"}).back()}; },
           [](Job& job) { job.switches.compiler = proto::Compiler::nvrtc; },
           [](Job& job) { job.switches.compiler = proto::Compiler::nvcc; },
           [](Job& job) { job.switches.strict = true; },
           [](Job& job) { job.switches.prune = false; },
           [](Job& job) { job.switches.dump_only = true; },
           [](Job& job) { job.switches.own_cccl = true; },
           [](Job& job) { job.sources.main = "@0/b.h"; },
           [](Job& job) { job.sources.include_dirs = {"@1", "@0"}; },
           [](Job& job) { test::put(job.sources, "@0/a.cu", file("b")); },
           [](Job& job) { test::put(job.sources, "@0/b.h", {}); },
           [](Job& job) { test::put(job.sources, "@0/b.h", {nullptr, "@0/a.cu"}); },
           [](Job& job) { test::put(job.sources, "@0/b.h", {nullptr, "@0"}); },
           [](Job& job) { job.sources.entries = {{"@0", {}}, {"@0/a.cu", file("a")}}; },
           [](Job& job) {
             job.sources.entries = {{"@0", {}}, {"@0/a.cu", file("a")}, {"@0/c.h", file("")}};
           }}) {
    Job job = sample_job();
    change(job);
    EXPECT_TRUE(keys.insert(key_of(job, builder)).second) << "after " << keys.size() << " keys";
  }
}

TEST(Keys, AreSha256AndTellEverySplitOfTheSameBytesApart) {
  EXPECT_EQ(to_hex(sha256("abc")),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  const std::vector<Names> lists = {
      {}, {""}, {"", ""}, {"a"}, {"a", ""}, {"", "a"}, {"a", "a"}, {"aa"}, {std::string(8, '\0')}};
  std::set<Digest> digests;
  for (const Names& first : lists) {
    for (const Names& second : lists) digests.insert(Hasher().add(first).add(second).finish());
  }
  EXPECT_EQ(digests.size(), lists.size() * lists.size());
}

Digest key(char name) {
  return sha256({&name, 1});
}

ArtifactPtr artifact(char fill, std::size_t size = 1000) {
  proto::Artifact built;
  built.code.assign(size, fill);
  return make_cached(built, proto::encode_artifact(built));
}

// Which of `names` the tier holds. Each is used in turn.
std::string held(auto& tier, std::string_view names) {
  std::string found;
  for (const char name : names) {
    const ArtifactPtr hit = tier.find(key(name));
    if (hit) found += proto::decode_artifact(hit->bytes).code.at(0);
  }
  return found;
}

TEST(MemoryTier, DropsTheLeastRecentlyUsedToStayInBounds) {
  const std::size_t each = artifact('a')->bytes.size();
  MemoryTier tier(3 * each);
  for (const char name : {'a', 'b', 'c'}) tier.put(key(name), artifact(name));
  EXPECT_EQ(held(tier, "a"), "a");
  tier.put(key('d'), artifact('d'));
  EXPECT_EQ(held(tier, "abcd"), "acd");

  tier.put(key('d'), artifact('D'));
  tier.put(key('e'), artifact('e', 3 * each));
  EXPECT_EQ(held(tier, "acde"), "acD");
  EXPECT_EQ(tier.bytes(), 3 * each);
  tier.put(key('f'), artifact('f', 2000));
  EXPECT_EQ(held(tier, "acdf"), "Df");
}

TEST(EntryFile, IsAMissAfterAnyDamageOrUnderAnotherKey) {
  proto::Artifact built;
  built.missing = {"@0/x.h"};
  built.failure = {ErrorCode::compile_failed, "no"};
  const ArtifactPtr stored = make_cached(built, proto::encode_artifact(built));
  const std::string bytes = encode_entry(key('a'), {stored});
  const ArtifactPtr read = decode_entry(key('a'), bytes).value_or(Entry()).artifact;
  ASSERT_TRUE(read);
  EXPECT_EQ(read->bytes, stored->bytes);
  EXPECT_EQ(read->missing, built.missing);
  EXPECT_TRUE(read->failed);
  EXPECT_EQ(bytes.substr(0, 8), std::string("KENT\1\0\0\0", 8));

  EXPECT_FALSE(decode_entry(key('b'), bytes));
  EXPECT_FALSE(decode_entry(key('a'), bytes + '\0'));
  EXPECT_FALSE(decode_entry(key('a'), encode_entry(key('a'), {make_cached({}, "no artifact")})));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] = static_cast<char>(changed[at] + 1);
    EXPECT_FALSE(decode_entry(key('a'), changed)) << at;
    EXPECT_FALSE(decode_entry(key('a'), bytes.substr(0, at))) << at;
  }
}

struct Disk : testing::Test {
  static void put(DiskTier& tier, std::string_view names) {
    for (const char name : names) tier.put(key(name), {artifact(name)});
  }
  static std::string entry(char name) {
    const std::string hex = to_hex(key(name));
    return concat("entries/", hex.substr(0, 2), "/", hex);
  }
  [[nodiscard]] std::uint64_t bytes_on_disk() const {
    std::uint64_t total = 0;
    for (const auto& found : std::filesystem::recursive_directory_iterator(dir.path("entries")))
      total += found.is_regular_file() ? found.file_size() : 0;
    return total;
  }

  test::TempDir dir;
  std::uint64_t each = encode_entry(key('a'), {artifact('a')}).size();
  std::uint64_t room_for_three = 3 * each + each / 2;
};

TEST_F(Disk, EvictsTheLeastRecentlyUsedCountingUsesInMemory) {
  DiskTier tier(dir.path(), room_for_three);
  put(tier, "abc");
  EXPECT_EQ(held(tier, "a"), "a");
  put(tier, "d");
  EXPECT_EQ(held(tier, "abcd"), "acd");
  tier.note_use(key('a'));
  put(tier, "e");
  tier.put(key('f'), {artifact('f', room_for_three)});
  EXPECT_EQ(held(tier, "acdef"), "ade");
  EXPECT_EQ(tier.bytes(), 3 * each);
  EXPECT_EQ(bytes_on_disk(), 3 * each);
}

TEST_F(Disk, KeepsEntriesAndTheirOrderAcrossAReopenWithALowerLimit) {
  {
    DiskTier tier(dir.path(), 10 * each);
    put(tier, "abcde");
    tier.note_use(key('a'));
  }
  const std::string foreign = dir.write("entries/notes.txt", "mine");
  DiskTier tier(dir.path(), room_for_three);
  EXPECT_EQ(held(tier, "abcde"), "ade");
  EXPECT_EQ(test::read_text(foreign), "mine");
}

TEST_F(Disk, TreatsDamageAsAMissAndMendsIt) {
  DiskTier tier(dir.path(), room_for_three);
  put(tier, "abc");
  dir.write(entry('a'), "torn");
  dir.write(entry('b'), test::read_text(dir.path(entry('c'))));
  EXPECT_EQ(held(tier, "abc"), "c");
  put(tier, "ab");
  EXPECT_EQ(held(tier, "abc"), "abc");
  EXPECT_EQ(tier.bytes(), 3 * each);

  for (const char* ledger : {"", "not a number, at any rate", "99999999999999999999\n"}) {
    dir.write("ledger", ledger);
    EXPECT_EQ(DiskTier(dir.path(), room_for_three).bytes(), 3 * each) << ledger;
  }
  std::filesystem::remove_all(dir.path());
  put(tier, "d");
  EXPECT_EQ(held(tier, "abcd"), "d");
  EXPECT_EQ(tier.bytes(), each);
}

TEST_F(Disk, KeepsNothingWithoutAUsableFolder) {
  for (const std::string& folder : Names{"", dir.write("file", "") + "/cache"}) {
    DiskTier tier(folder, room_for_three);
    put(tier, "a");
    EXPECT_EQ(held(tier, "a"), "");
    EXPECT_EQ(tier.bytes(), 0U);
  }
}

TEST_F(Disk, StaysInBoundsWhenDaemonsShareAFolder) {
  const auto fill = [&](std::string_view names) {
    DiskTier tier(dir.path(), room_for_three);
    for (int round = 0; round < 5; ++round) put(tier, names);
  };
  {
    const std::jthread other(fill, "abcdef");
    fill("defghi");
  }
  DiskTier tier(dir.path(), room_for_three);
  EXPECT_EQ(held(tier, "abcdefghi").size(), 3U);
  EXPECT_EQ(tier.bytes(), bytes_on_disk());
}

}  // namespace
}  // namespace kiln::server
