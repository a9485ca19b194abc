#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <kiln/facts.hpp>

#include "proto/source/source_set.hpp"
#include "proto/values/compiler.hpp"
#include "proto/values/target.hpp"
#include "proto/wire/artifact.hpp"
#include "proto/wire/messages_generated.h"
#include "proto/wire/tuning.hpp"

/// The messages as plain values. proto/wire/messages.fbs describes the fields.
namespace kiln::proto {

inline constexpr std::uint32_t protocol_version = 1;

// These are FlatBuffers' own objects. The others hold types that Kiln uses beyond the wire.
using Hello = fb::HelloT;
using Welcome = fb::WelcomeT;
using ListRequest = fb::ListRequestT;
using StatsRequest = fb::StatsRequestT;
using Ping = fb::PingT;
using Stop = fb::StopT;
using Pong = fb::PongT;
using DevicePlan = fb::DevicePlanT;
using DevicePlans = std::vector<std::unique_ptr<DevicePlan>>;
using ToolchainFacts = fb::ToolchainFactsT;
using DoctorReply = fb::DoctorReplyT;
using NvrtcCall = fb::NvrtcCallT;
using CacheAction = fb::CacheAction;
using CacheRequest = fb::CacheRequestT;
using CacheEntry = fb::CacheEntryT;
using CacheReply = fb::CacheReplyT;
using Remember = fb::RememberT;
using RecallRequest = fb::RecallRequestT;
using RecallReply = fb::RecallReplyT;

/// What this release's client says first, and what its daemon answers.
Hello own_hello();
Welcome own_welcome(std::vector<std::string> libraries);

/// Appends a plan that names `device` and says no more.
DevicePlan& add_plan(DevicePlans& plans, const Device& device);
Device device_of(const DevicePlan& plan);

struct TargetRequest {
  std::string target = {};
  std::optional<Device> device = {};
  std::vector<std::string> without = {};
  std::string toolchain = {};
  std::optional<std::string> visible_devices = {};
  std::string device_order = {};
};

struct CarriedKernel {
  std::string library;
  std::string kernel;
  std::string manifest;
  std::vector<std::pair<std::string, SourceSet>> sources;
  std::vector<std::uint64_t> left_out = {};
};

struct LinkInput {
  SourceSet sources;
  bool own_cccl = false;
};

struct CompileRequest {
  std::string name = {};
  std::optional<SourceSet> sources = {};
  std::vector<std::string> kernels = {};
  TargetRequest target = {};
  std::vector<std::string> defines = {};
  std::vector<std::string> flags = {};
  bool warming = false;
  bool for_bundle = false;
  std::optional<CarriedKernel> carried = {};
  bool prune = true;
  bool prefetch = false;
  bool strict = false;
  bool dump = false;
  Compiler compiler = Compiler::automatic;
  bool own_cccl = false;
  bool unrecorded = false;
  std::optional<NvrtcCall> call = {};
  std::optional<Remember> remember = {};
  std::uint64_t recalled = 0;
  std::vector<LinkInput> link = {};
  bool lto = true;
  Emit emit = Emit::code;
  bool mends_failure = false;
};

/// Throws Error if a request links so many inputs that it is over the limit.
void require_linkable_count(std::size_t count);

struct InputReport {
  Artifact built;  ///< Only the fields that the table has.
  std::vector<std::string> tree_folders;
};

struct CompileReply {
  Origin origin = Origin::compiled;
  std::shared_ptr<const std::string> artifact;  ///< Encoded, as the cache holds it.
  std::string variant;
  std::vector<std::string> notes;
  std::vector<std::string> tree_folders;
  LaunchDefaults launch;
  std::vector<std::string> bundle_entries = {};
  bool uncacheable = false;
  std::vector<DumpFile> dump = {};
  std::vector<std::uint64_t> toolkit_folders = {};
  std::chrono::microseconds compile_time = {};
  std::vector<InputReport> inputs = {};
};

struct FeaturesRequest {
  TargetRequest target;
};

struct DoctorRequest {
  std::vector<Device> devices;
  std::optional<std::string> visible_devices;
  std::string device_order = {};
};

/// A well-formed message of a kind that this release does not know.
struct Unknown {};

using Body = std::variant<Unknown, Hello, Welcome, Failure, CompileRequest, CompileReply,
                          ListRequest, Listing, FeaturesRequest, TargetFeatures, StatsRequest,
                          Stats, Ping, Stop, Pong, DoctorRequest, DoctorReply, CacheRequest,
                          CacheReply, RecallRequest, RecallReply, TuneRequest, TuneReply>;

struct Message {
  std::uint64_t id = 0;
  Body body;
};

/// The reply of type `Wanted` in `body`. Throws the daemon's Failure as an Error.
template <class Wanted>
Wanted expect(Body body) {
  if (auto* wanted = std::get_if<Wanted>(&body)) return std::move(*wanted);
  if (const auto* failure = std::get_if<Failure>(&body))
    throw Error(failure->code, failure->message);
  throw Error(ErrorCode::protocol, "The daemon sent a reply of the wrong kind.");
}

}  // namespace kiln::proto
