#include <gtest/gtest.h>

#include "base/quantity.hpp"
#include "proto/archive/archive.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temp_dir.hpp"

namespace kiln::proto {
namespace {

std::vector<Record> records_in(ArchiveKind kind, const std::string& path) {
  std::vector<Record> records;
  read_archive(kind, path, [&](Record record) { records.push_back(std::move(record)); });
  return records;
}

TEST(Archive, GivesNoRecordAfterATruncationAtAnyLengthOrAChangeOfAnyByte) {
  const test::TempDir dir;
  const std::vector<Record> records = {{'a', "first"}, {'b', ""}, {'c', std::string(300, 'x')}};
  ArchiveHead head;
  std::string blocks = head.add_block(std::span(records).first(2), 3);
  blocks += head.add_block(std::span(records).last(1), 3);

  for (const ArchiveKind kind : {ArchiveKind::bundle, ArchiveKind::recording}) {
    const std::string whole = head.encode(kind) + blocks;
    EXPECT_EQ(records_in(kind, dir.write("file", whole)), records);
    const auto read = [&](const std::string& bytes) {
      read_archive(kind, dir.write("file", bytes), [](const Record&) { ADD_FAILURE(); });
    };
    for (std::size_t at = 0; at < whole.size(); ++at) {
      std::string changed = whole;
      changed[at] ^= 0x10;
      EXPECT_ERROR(read(changed), invalid_argument, dir.path("file")) << at;
      EXPECT_ERROR(read(whole.substr(0, at)), invalid_argument, dir.path("file"), "truncated")
          << at;
    }
  }
}

TEST(Archive, OfAnotherKindOrALaterVersionSaysSo) {
  const test::TempDir dir;
  std::string bundle = pack_bundle({{'a', "first"}});
  EXPECT_ERROR(records_in(ArchiveKind::recording, dir.write("file", bundle)), invalid_argument,
               "not a Kiln recording");
  EXPECT_ERROR(records_in(ArchiveKind::bundle, dir.write("file", bundle + "x")), invalid_argument,
               "damaged");
  bundle[4] = 3;
  EXPECT_ERROR(records_in(ArchiveKind::bundle, dir.write("file", bundle)), invalid_argument,
               "version 3", "Upgrade");
}

TEST(Quantities, TakeTheUsualSpellingsAndNothingElse) {
  EXPECT_EQ(parse_size("1.5GiB"), 3LL << 29);
  EXPECT_EQ(parse_size("512 mb"), 512 << 20);
  EXPECT_EQ(parse_size("77"), 77);
  EXPECT_EQ(parse_age("1.5h"), 5400);
  EXPECT_EQ(parse_age("0"), 0);
  for (const char* wrong : {"", "G", "-1", "5X", "nan", "9999999999T"}) {
    EXPECT_ERROR(parse_size(wrong), invalid_argument, "not a size") << wrong;
  }
  EXPECT_ERROR(parse_age("30"), invalid_argument, "not an age");
}

}  // namespace
}  // namespace kiln::proto
