#include <gtest/gtest.h>

#include <algorithm>

#include "base/text.hpp"
#include "proto/archive/archive.hpp"
#include "proto/archive/records.hpp"
#include "server/daemon/store/bundle/bundles.hpp"
#include "tests/support/temp_dir.hpp"

namespace kiln::server {
namespace {

TEST(Bundles, ServeOnlyTheProcessorThatTheyWereMadeOn) {
  const test::TempDir dir;
  proto::Artifact artifact;
  artifact.toolchain = "13.0";
  Entry entry{.artifact = make_cached(artifact, proto::encode_artifact(artifact))};
  entry.summary.target = "sm_90a";
  for (const char* processor : {"x86-64", "aarch64"}) {
    entry.processor = processor;
    const Bundles bundles(std::array{dir.write(
        processor,
        proto::pack_bundle({{.kind = proto::record::entry, .bytes = pack_entry(entry)}}))});
    EXPECT_EQ(bundles.find({}, entry.summary, {}) != nullptr, processor == this_processor);
  }
}

TEST(Bundles, OfVersionOneWereMadeOnX86) {
  std::vector<std::string> processors;
  proto::read_archive(proto::ArchiveKind::bundle, KILN_SOURCE "/tests/fixtures/v1.bundle",
                      [&](const proto::Record& record) {
                        processors.push_back(unpack_entry(record.bytes).processor);
                      });
  EXPECT_EQ(processors.at(0), "x86-64");
}

TEST(Bundles, TheImagesHasACubinForEachGpuAndPtxForLaterOnes) {
  const std::string file = test::read_text(KILN_SOURCE "/Dockerfile");
  const std::size_t start = file.find('=', file.find("ARG TARGETS")) + 1;
  const std::vector<std::string> names =
      split(file.substr(start, file.find('\n', start) - start), ',');
  for (const int gpu : {75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121, 130}) {
    EXPECT_TRUE(std::ranges::any_of(names, [&](const std::string& name) {
      const auto target = proto::Target::parse(name);
      return target.runs_on(gpu) && (target.format == Format::cubin || gpu == 130);
    })) << gpu;
  }
}

}  // namespace
}  // namespace kiln::server
