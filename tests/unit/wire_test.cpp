#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "proto/values/limits.hpp"
#include "proto/wire/decoder.hpp"
#include "proto/wire/encoder.hpp"
#include "proto/wire/frame.hpp"
#include "proto/wire/messages_generated.h"
#include "tests/support/errors.hpp"
#include "tests/unit/contents.hpp"
#include "tests/unit/golden_bytes.hpp"
#include "tests/unit/wire_bytes.hpp"

namespace kiln::proto {
namespace {

struct Sample {
  std::string_view golden;
  Body body;
};

DoctorReply full_doctor_reply() {
  DoctorReply reply;
  const auto fill = [](DevicePlan& plan, const std::array<std::string, 4>& texts) {
    plan.target = texts[0];
    plan.toolchain = texts[1];
    plan.notes = {texts[2]};
    plan.problem = texts[3];
  };
  reply.pid = 1;
  fill(add_plan(reply.client_devices, {90, 13000, "H100"}), {"sm_90a", "13.0", "note", "a"});
  fill(add_plan(reply.daemon_devices, {61, 12040, "P4"}), {"sm_61", "12.9", "old", "b"});
  reply.no_device_reason = "none";
  reply.toolchains.push_back(std::make_unique<ToolchainFacts>(
      ToolchainFacts{{}, "13.0", "/cuda", 75, 121, true, true, "", "", ""}));
  reply.toolkit_problems = {"broken"};
  reply.cache_folder = "/cache";
  reply.cache_bytes = 2;
  reply.cache_limit = 3;
  reply.cache_problem = "full";
  return reply;
}

TuneReply full_tune_reply() {
  TuneReply reply;
  const StoredDecision stored{{}, "key", "decision", 3};
  reply.decisions.push_back(std::make_unique<StoredDecision>(stored));
  reply.has_turn = true;
  reply.faults = std::make_unique<StoredDecision>(stored);
  Space& space = *(reply.space = std::make_unique<Space>());
  space.parameters.push_back(std::make_unique<SpaceParameter>(SpaceParameter{{}, "N", {"1", "2"}}));
  space.restrictions = {"N > 0"};
  space.block = "N, 2";
  space.cluster = "3";
  space.shared_bytes = "4";
  space.flags = {"-w"};
  space.compiler = "nvcc";
  return reply;
}

CacheReply full_cache_reply() {
  CacheReply reply;
  reply.entries.push_back(
      std::make_unique<CacheEntry>(CacheEntry{{}, "abcd", "k.cu", {"k"}, "sm_80", "13.0", 1, 2}));
  reply.count = 3;
  reply.removed = 4;
  reply.removed_bytes = 5;
  reply.cache_bytes = 6;
  return reply;
}

CompileRequest linking_request() {
  const auto object = std::make_shared<const Contents>("code", Contents::Form::object);
  const SourceSet sources{
      .entries = {{"@0/a.o", {object, ""}}}, .main = "@0/a.o", .include_dirs = {}};
  return {.name = "k", .link = {{sources, true}}, .lto = false, .emit = Emit::relocatable};
}

CompileReply linking_reply() {
  CompileReply reply;
  reply.artifact = std::make_shared<const std::string>("artifact");
  auto& [built, tree_folders] = reply.inputs.emplace_back();
  built.log = "log";
  built.notes = {"note"};
  built.missing = {"@0/x.h"};
  built.failure = Failure{ErrorCode::compile_failed, "failed"};
  built.compiler = "nvcc";
  tree_folders = {"/lib"};
  return reply;
}

// No field has its default value, so one that is lost either way changes the bytes.
std::vector<Sample> samples() {
  const TargetRequest target{.target = "sm_90a",
                             .device = Device{90, 13000, "H100"},
                             .without = {"tma"},
                             .toolchain = "12.9"};
  const ContentsPtr twice = text("int x;");
  const SourceSet sources{.entries = {{"@0", {}},
                                      {"@0/a.cu", {twice, ""}},
                                      {"@0/b.h", {twice, ""}},
                                      {"@0/c.h", {nullptr, "@0/b.h"}},
                                      {"@0/empty.h", {text(""), ""}}},
                          .main = "@0/a.cu",
                          .include_dirs = {"@0"}};
  DoctorReply with_bundles;
  with_bundles.no_compile = true;
  with_bundles.bundle_entries = 5;
  DoctorReply with_nvcc;
  with_nvcc.toolchains.push_back(std::make_unique<ToolchainFacts>(
      ToolchainFacts{{}, "13.0", "/cuda", 75, 121, true, true, "/nvcc", "/g++", "bad"}));
  return {
      {golden::hello, Hello{{}, 1, 2, "0.1.0"}},
      {golden::welcome, Welcome{{}, 1, "0.1.0", {"/lib"}}},
      {golden::failure, Failure{ErrorCode::not_found, "gone"}},
      {golden::compile_request, CompileRequest{"name", sources, {"k<1>"}, target, {"N=1"}, {"-G"}}},
      {golden::compile_reply, CompileReply{Origin::disk,
                                           std::make_shared<const std::string>("artifact"),
                                           "fast",
                                           {"note"},
                                           {"/lib"},
                                           {{1, 2, 3}, {4, 5, 6}, 7}}},
      {golden::list_request, ListRequest{}},
      {golden::list_reply, Listing{{{"scale", "acme", "Scales", {"fast"}}}, {"problem"}}},
      {golden::features_request, FeaturesRequest{target}},
      {golden::features_reply, TargetFeatures{"sm_80", {{"bf16", true}, {"tma", false}}}},
      {golden::stats_request, StatsRequest{}},
      {golden::stats_reply, Stats{1, 2, 3, 4, 5, 6, 7, 8, 9}},
      {golden::ping, Ping{}},
      {golden::stop, Stop{}},
      {golden::pong, Pong{{}, 4321}},
      {golden::doctor_request, DoctorRequest{{{90, 13000, "H100"}}, "1"}},
      {golden::doctor_reply, full_doctor_reply()},
      {golden::warming_request,
       CompileRequest{.name = "acme:k",
                      .target = {.visible_devices = "1"},
                      .warming = true,
                      .for_bundle = true,
                      .carried = CarriedKernel{"acme", "k", "name: acme", {{"k.cu", sources}}}}},
      {golden::warming_reply, CompileReply{Origin::bundle,
                                           std::make_shared<const std::string>("artifact"),
                                           "",
                                           {},
                                           {},
                                           {},
                                           {"entry"}}},
      {golden::list_reply_with_values,
       Listing{{{"k", "acme", "", {}, {{"tma"}, {}}, {{"N", {"1", "2"}}}}}, {}}},
      {golden::doctor_reply_with_bundles, with_bundles},
      {golden::cache_request, CacheRequest{{}, CacheAction::prune, 0, 2}},
      {golden::cache_reply, full_cache_reply()},
      {golden::request_for_nvcc, CompileRequest{.name = "k", .compiler = Compiler::nvcc}},
      {golden::reply_with_toolkit_folders,
       CompileReply{Origin::disk,
                    std::make_shared<const std::string>("artifact"),
                    "",
                    {},
                    {},
                    {},
                    {},
                    false,
                    {},
                    {1, 0x0203040506070809}}},
      {golden::doctor_reply_with_nvcc, with_nvcc},
      {golden::request_to_remember,
       CompileRequest{.remember = Remember{{}, "name", "receipt"}, .recalled = 9}},
      {golden::recall_request, RecallRequest{{}, "name"}},
      {golden::recall_reply, RecallReply{{}, "receipt", 9}},
      {golden::welcome_with_new_texts, Welcome{{}, 1, "0.2.0", {}, true, true}},
      {golden::linking_request, linking_request()},
      {golden::linking_reply, linking_reply()},
      {golden::tune_request, TuneRequest{{}, TuneAction::decide, "decision", 9, "name"}},
      {golden::tune_reply, full_tune_reply()},
  };
}

constexpr std::uint64_t sample_id = 0x0102030405060708;

TEST(Wire, EveryKindOfMessageMatchesItsGoldenBytesBothWays) {
  std::set<std::size_t> kinds = {Body(Unknown{}).index()};
  for (const auto& [golden, body] : samples()) {
    kinds.insert(body.index());
    EXPECT_EQ(hex(Encoder().frame({sample_id, body})), golden);

    Decoder decoder;
    const Message decoded = decode(from_hex(golden), decoder);
    EXPECT_EQ(decoded.id, sample_id);
    EXPECT_EQ(decoded.body.index(), body.index());
    EXPECT_EQ(hex(Encoder().frame(decoded)), golden);
  }
  EXPECT_EQ(kinds.size(), std::variant_size_v<Body>);
}

TEST(Wire, NewTextsMatchTheirGoldenBytesBothWays) {
  SourceEntries::Map entries = {{"@0", {}}, {"@0/k.cu", {text("old"), ""}}};
  while (entries.size() < 8) entries[concat("@0/", entries.size())];
  const SourceSet sources{.entries = SourceEntries(entries).with_texts({{"@0/k.cu", text("new")}}),
                          .main = "@0/k.cu",
                          .include_dirs = {}};
  Encoder encoder;
  encoder.adapt_to(own_welcome({}));
  EXPECT_EQ(hex(encoder.frame({sample_id, CompileRequest{.sources = sources}})),
            golden::request_with_new_texts);

  Decoder decoder;
  const Message decoded = decode(from_hex(golden::request_with_new_texts), decoder);
  EXPECT_EQ(std::get<CompileRequest>(decoded.body).sources.value().main_contents().text(), "new");
}

TEST(Wire, AnArtifactMatchesItsGoldenBytesBothWays) {
  const Artifact artifact{.key = "abcd",
                          .target = "sm_90a",
                          .toolchain = "13.0",
                          .features = {"fp64"},
                          .code = std::string("\177ELF\0", 5),
                          .kernels = {{"k", "_Z1kv", {4, 8}, 32, 64, 16, 256, {2, 3, 4}, true}},
                          .variables = {{"n::v", "_ZN1n1vE", 12}},
                          .log = "log",
                          .notes = {"note"},
                          .missing = {"@0/x.h"},
                          .failure = Failure{ErrorCode::compile_failed, "failed"}};
  EXPECT_EQ(hex(encode_artifact(artifact)), golden::artifact);
  EXPECT_EQ(hex(encode_artifact(decode_artifact(from_hex(golden::artifact)))), golden::artifact);
  EXPECT_FALSE(decode_artifact(encode_artifact({})).failure);
}

TEST(Wire, AnArtifactOfNvccsMatchesItsGoldenBytesBothWays) {
  Artifact artifact;
  artifact.compiler = "nvcc";
  artifact.host_files = {"/usr/include/a.h"};
  artifact.host_digest = "abcd";
  EXPECT_EQ(hex(encode_artifact(artifact)), golden::artifact_of_nvcc);
  EXPECT_EQ(hex(encode_artifact(decode_artifact(from_hex(golden::artifact_of_nvcc)))),
            golden::artifact_of_nvcc);
  EXPECT_EQ(decode_artifact(from_hex(golden::artifact)).compiler, "nvrtc");
}

TEST(Wire, AnArtifactToLinkMatchesItsGoldenBytesBothWays) {
  Artifact artifact;
  artifact.emit = Emit::ltoir;
  KernelInfo& kernel = artifact.outline.kernels.emplace_back();
  kernel.name = "k";
  kernel.parameter_names = {"n"};
  kernel.parameter_types = {"int"};
  artifact.outline.words = {1, 2};
  artifact.outline.declares_variables = true;
  artifact.needs_link = true;
  EXPECT_EQ(hex(encode_artifact(artifact)), golden::artifact_to_link);
  EXPECT_EQ(hex(encode_artifact(decode_artifact(from_hex(golden::artifact_to_link)))),
            golden::artifact_to_link);
}

// `again` decodes and encodes. Some damage leaves a valid buffer, but none may do worse than throw.
void expect_damage_is_contained(const std::string& bytes,
                                const std::function<std::string(std::string_view)>& again) {
  const auto attempt = [&](std::string_view damaged) -> std::string {
    // An exact copy, so that a sanitizer sees a read past the end.
    const std::vector<char> copy(damaged.begin(), damaged.end());
    try {
      return again({copy.data(), copy.size()});
    } catch (const Error& error) {
      return to_string(error.code());
    }
  };
  const std::string whole = attempt(bytes);
  ASSERT_NE(whole, "protocol");
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const std::string cut = attempt(bytes.substr(0, at));
    EXPECT_TRUE(cut == "protocol" || cut == whole) << "only padding may be cut: " << at;
    for (unsigned bit = 0; bit < 8; ++bit) {
      std::string flipped = bytes;
      flipped[at] = static_cast<char>(static_cast<unsigned char>(flipped[at]) ^ (1U << bit));
      const std::string outcome = attempt(flipped);
      const bool in_identifier = at >= 4 && at < 8;
      EXPECT_TRUE(!in_identifier || outcome == "protocol") << at;
    }
  }
}

TEST(Wire, TruncatedAndFlippedBytesGiveAnErrorOrAValue) {
  for (const Sample& sample : samples()) {
    SCOPED_TRACE(sample.body.index());
    expect_damage_is_contained(from_hex(sample.golden).substr(4), [](std::string_view payload) {
      return Encoder().frame(Decoder().message(payload));
    });
  }
  for (const std::string_view golden :
       {golden::artifact, golden::artifact_of_nvcc, golden::artifact_to_link}) {
    expect_damage_is_contained(from_hex(golden), [](std::string_view bytes) {
      return encode_artifact(decode_artifact(bytes));
    });
  }
}

template <class Table>
Message decode_built(flatbuffers::FlatBufferBuilder& builder, fb::Body kind,
                     flatbuffers::Offset<Table> table) {
  fb::FinishMessageBuffer(builder, fb::CreateMessage(builder, 5, kind, table.Union()));
  return Decoder().message(
      {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()});
}

TEST(Wire, AMessageThatRepeatsOneStringIsNotUnpacked) {
  flatbuffers::FlatBufferBuilder builder;
  const std::vector libraries(1000, builder.CreateString(std::string(1000, 'x')));
  const auto welcome = fb::CreateWelcome(builder, 1, 0, builder.CreateVector(libraries));
  EXPECT_ERROR(decode_built(builder, fb::Body::Welcome, welcome), protocol, "more than its size");
}

TEST(Wire, NoFieldOfACallCanLieOutsideItsFrame) {
  for (std::size_t field = 0; field < fb::NvrtcCall::MiniReflectTypeTable()->num_elems; ++field) {
    flatbuffers::FlatBufferBuilder builder;
    const flatbuffers::uoffset_t start = builder.StartTable();
    const auto slot = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
    builder.AddElement<std::uint32_t>(slot, 1, 0);
    const flatbuffers::Offset<fb::NvrtcCall> call = builder.EndTable(start);
    // The table of where its fields lie is what the builder wrote last.
    flatbuffers::WriteScalar<flatbuffers::voffset_t>(builder.GetCurrentBufferPointer() + slot,
                                                     0xfff0);
    fb::CompileRequestBuilder request(builder);
    request.add_call(call);
    EXPECT_ERROR(decode_built(builder, fb::Body::CompileRequest, request.Finish()), protocol,
                 "malformed");
  }
}

TEST(Wire, AKindFromALaterReleaseIsUnknownAndKeepsItsId) {
  flatbuffers::FlatBufferBuilder builder;
  // NOLINTNEXTLINE(*EnumCastOutOfRange): that is the point.
  const Message message =
      decode_built(builder, static_cast<fb::Body>(200), fb::CreatePong(builder, 1));
  EXPECT_EQ(message.id, 5U);
  EXPECT_TRUE(std::holds_alternative<Unknown>(message.body));
}

TEST(Wire, ASmallFrameCannotUnpackToAHugeRequest) {
  for (const bool as_paths : {false, true}) {
    flatbuffers::FlatBufferBuilder builder;
    const auto shared = builder.CreateString(std::string(limits::mebibyte, 'x'));
    const std::size_t count = limits::frame_bytes / limits::mebibyte + 1;
    const auto entries =
        builder.CreateVector(std::vector(count, fb::CreateSourceEntry(builder, shared)));
    const auto kernels = builder.CreateVector(std::vector(count, shared));
    const auto request =
        as_paths ? fb::CreateCompileRequest(builder, 0, fb::CreateSources(builder, false, entries))
                 : fb::CreateCompileRequest(builder, 0, 0, kernels);
    EXPECT_ERROR(decode_built(builder, fb::Body::CompileRequest, request), protocol, "unpack");
  }
}

}  // namespace
}  // namespace kiln::proto
