#include <iostream>
#include <map>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/diagnosis.hpp"
#include "client/cli/output.hpp"
#include "proto/wire/endpoint.hpp"

namespace kiln::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::map<std::string, int> kernels_by_library(const Listing& listing) {
  std::map<std::string, int> counts;
  for (const LibraryKernel& kernel : listing.kernels) ++counts[kernel.library];
  return counts;
}

bool can_write_cache(const proto::DoctorReply& daemon) {
  return !daemon.cache_folder.empty() && daemon.cache_problem.empty();
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json devices_json(const proto::DevicePlans& plans) {
  Json devices = Json::array();
  for (const auto& plan : plans) {
    devices.push_back({{"name", plan->device->name},
                       {"capability", plan->device->capability},
                       {"driver", proto::cuda_version_name(plan->device->driver_version)},
                       {"target", text_or_null(plan->target)},
                       {"toolchain", text_or_null(plan->toolchain)}});
  }
  return devices;
}

Json daemon_json(const Diagnosis& found, const proto::DoctorReply& daemon) {
  Json toolchains = Json::array();
  for (const auto& each : daemon.toolchains) {
    toolchains.push_back({{"version", each->name},
                          {"folder", each->folder},
                          {"oldest_target", concat("sm_", each->oldest_capability)},
                          {"newest_target", concat("sm_", each->newest_capability)},
                          {"headers", each->has_headers},
                          {"confined", each->confined},
                          {"nvcc", text_or_null(each->nvcc)},
                          {"host_compiler", text_or_null(each->host_compiler)}});
  }
  return {{"pid", daemon.pid},
          {"release", found.daemon_release},
          {"devices", devices_json(daemon.daemon_devices)},
          {"toolchains", toolchains},
          {"compiles", !daemon.no_compile},
          {"bundle_entries", daemon.bundle_entries},
          {"unusable_toolkits", daemon.toolkit_problems},
          {"cache",
           {{"folder", text_or_null(daemon.cache_folder)},
            {"bytes", daemon.cache_bytes},
            {"limit", daemon.cache_limit},
            {"writable", can_write_cache(daemon)}}},
          {"library_folders", found.library_folders},
          {"libraries", kernels_by_library(found.listing)}};
}

void print_json(const Diagnosis& found) {
  Json trials = Json::array();
  for (const Trial& trial : found.trials)
    trials.push_back({{"name", trial.name}, {"passed", trial.passed}});
  Json problems = Json::array();
  for (const Problem& problem : found.problems)
    problems.push_back({{"problem", problem.what}, {"remedy", problem.remedy}});
  print(
      {{"ok", found.problems.empty()},
       {"release", proto::release()},
       {"socket", found.socket},
       {"driver",
        found.driver_version == 0 ? Json() : Json(proto::cuda_version_name(found.driver_version))},
       {"devices", devices_json(found.devices)},
       {"daemon", found.daemon ? daemon_json(found, *found.daemon) : Json()},
       {"trials", trials},
       {"notes", found.notes},
       {"problems", problems}});
}

void add_devices(Rows& rows, std::string_view label, const proto::DevicePlans& plans) {
  if (plans.empty()) rows.push_back({std::string(label), "none"});
  for (std::size_t i = 0; i < plans.size(); ++i) {
    const auto& plan = plans[i];
    std::string text = proto::describe(proto::device_of(*plan));
    if (!plan->target.empty())
      text += concat(" gets ", plan->target, " from NVRTC ", plan->toolchain);
    if (!plan->problem.empty()) text += " gets no code";
    rows.push_back({concat(label, ' ', i), text});
  }
}

void add_daemon(Rows& rows, const Diagnosis& found, const proto::DoctorReply& daemon) {
  rows.push_back({"Daemon", concat("kilnd ", found.daemon_release, ", pid ", daemon.pid)});
  add_devices(rows, "Daemon's GPU", daemon.daemon_devices);
  for (const auto& each : daemon.toolchains) {
    rows.push_back({"NVRTC " + each->name,
                    concat("sm_", each->oldest_capability, " to sm_", each->newest_capability,
                           each->has_headers ? ", with" : ", no", " headers, in ", each->folder)});
    rows.push_back({"nvcc " + each->name, each->nvcc.empty()
                                              ? "none"
                                              : concat(each->nvcc, " with ", each->host_compiler)});
  }
  if (daemon.toolchains.empty()) {
    rows.push_back({"NVRTC", "none"});
  } else {
    rows.push_back({"Compiles", daemon.toolchains.front()->confined
                                    ? "confined by Landlock and seccomp"
                                    : "not confined"});
  }
  rows.push_back(
      {"Cache", daemon.cache_folder.empty()
                    ? "none"
                    : concat(daemon.cache_folder, ", ", show_bytes(daemon.cache_bytes), " of ",
                             show_bytes(daemon.cache_limit),
                             can_write_cache(daemon) ? ", writable" : ", not writable")});
  if (daemon.bundle_entries > 0)
    rows.push_back({"Bundles", concat(daemon.bundle_entries, " entries")});
  for (const std::string& folder : found.library_folders)
    rows.push_back({"Library folder", folder});
  for (const auto& [name, count] : kernels_by_library(found.listing))
    rows.push_back({"Library", concat(name, ", ", count, count == 1 ? " kernel" : " kernels")});
}

void print_text(const Diagnosis& found) {
  Rows rows = {{"Kiln", proto::release()},
               {"Driver", found.driver_version == 0
                              ? "none"
                              : "for CUDA " + proto::cuda_version_name(found.driver_version)}};
  add_devices(rows, "GPU", found.devices);
  rows.push_back({"Socket", found.socket});
  if (found.daemon) {
    add_daemon(rows, found, *found.daemon);
  } else {
    rows.push_back({"Daemon", found.reached_daemon ? "kilnd " + found.daemon_release : "none"});
  }
  for (const Trial& trial : found.trials)
    rows.push_back({trial.passed ? "Passed" : "FAILED", trial.name});
  print_table(rows);

  std::string text;
  for (const std::string& note : found.notes) text += concat("\nNote: ", note, '\n');
  for (const Problem& problem : found.problems)
    text += concat("\nProblem: ", problem.what, "\nRemedy: ", problem.remedy, '\n');
  if (found.problems.empty()) text += "\nNo problems found.\n";
  std::cout << printable(text);
}

}  // namespace

ExitStatus doctor(const Invocation& invocation) {
  const Diagnosis found = diagnose(invocation.client);
  if (invocation.json) {
    print_json(found);
  } else {
    print_text(found);
  }
  if (!found.reached_daemon) return no_daemon;
  return found.problems.empty() ? done : request_failed;
}

}  // namespace kiln::cli
