#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include <kiln/facts.hpp>

#include "proto/compiler.hpp"
#include "proto/source/source_set.hpp"
#include "proto/target.hpp"
#include "proto/wire/artifact.hpp"

/// The messages as plain values. proto/schema/messages.fbs describes the fields.
namespace kiln::proto {

inline constexpr std::uint32_t protocol_version = 1;

struct Hello {
  std::uint32_t oldest_version = protocol_version;
  std::uint32_t newest_version = protocol_version;
  std::string release;
};

struct Welcome {
  std::uint32_t version = protocol_version;
  std::string release;
  std::vector<std::string> libraries;
};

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
  bool ahead = false;
  bool strict = false;
  bool dump = false;
  Compiler compiler = Compiler::automatic;
  bool own_cccl = false;
};

struct CompileReply {
  Origin origin = Origin::compiled;
  std::shared_ptr<const std::string> artifact;  ///< Encoded, as the cache holds it.
  std::string variant;
  std::vector<std::string> notes;
  std::vector<std::string> tree_folders;
  LaunchDefaults launch;
  std::vector<std::string> bundle_entries = {};
  bool fleeting = false;
  std::vector<DumpFile> dump = {};
  std::vector<std::uint64_t> toolkit_folders = {};
};

struct FeaturesRequest {
  TargetRequest target;
};

struct ListRequest {};
struct StatsRequest {};
struct Ping {};
struct Stop {};

struct Pong {
  std::uint32_t pid = 0;
};

struct DoctorRequest {
  std::vector<Device> devices;
  std::optional<std::string> visible_devices;
  std::string device_order = {};
};

struct DevicePlan {
  Device device;
  std::string target = {};
  std::string toolchain = {};
  std::vector<std::string> notes = {};
  std::string problem = {};
};

struct ToolchainFacts {
  std::string name;
  std::string folder;
  int oldest_capability = 0;
  int newest_capability = 0;
  bool has_headers = false;
  bool confined = false;
  std::string nvcc = {};
  std::string host_compiler = {};
  std::string nvcc_problem = {};
};

struct DoctorReply {
  std::uint32_t pid = 0;
  std::vector<DevicePlan> client_devices;
  std::vector<DevicePlan> daemon_devices;
  std::string no_device_reason;
  std::vector<ToolchainFacts> toolchains;
  std::vector<std::string> toolkit_problems;
  std::string cache_folder;
  std::uint64_t cache_bytes = 0;
  std::uint64_t cache_limit = 0;
  std::string cache_problem;
  bool no_compile = false;
  std::uint64_t bundle_entries = 0;
};

struct CacheRequest {
  enum class Action : std::uint8_t { list = 0, verify = 1, prune = 2, clear = 3 };

  Action action = Action::list;
  std::optional<std::int64_t> most_bytes = {};
  std::optional<std::int64_t> most_seconds = {};
};

struct CacheEntry {
  std::string key;
  std::string source = {};
  std::vector<std::string> kernels = {};
  std::string target = {};
  std::string toolchain = {};
  std::uint64_t bytes = 0;
  std::int64_t last_used = 0;
};

struct CacheReply {
  std::vector<CacheEntry> entries;
  std::uint64_t count = 0;
  std::uint64_t removed = 0;
  std::uint64_t removed_bytes = 0;
  std::uint64_t cache_bytes = 0;
};

/// A well-formed message of a kind that this release does not know.
struct Unknown {};

using Body =
    std::variant<Unknown, Hello, Welcome, Failure, CompileRequest, CompileReply, ListRequest,
                 Listing, FeaturesRequest, TargetFeatures, StatsRequest, Stats, Ping, Stop, Pong,
                 DoctorRequest, DoctorReply, CacheRequest, CacheReply>;

struct Message {
  std::uint64_t id = 0;
  Body body;
};

}  // namespace kiln::proto
