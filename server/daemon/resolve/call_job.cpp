#include "server/daemon/resolve/call_job.hpp"

#include <algorithm>

#include "proto/values/limits.hpp"

namespace kiln::server {
namespace {

bool is_well_formed(const proto::SourceSet& sources, const proto::NvrtcCall& call) {
  const auto is_entry = [&](const std::string& path) { return sources.entries.contains(path); };
  return folder_of(sources.main) == "@0" && call.headers.size() == call.header_names.size() &&
         sources.places.empty() && call.working_folder.starts_with('/') &&
         call.shell_folder.starts_with('/') && call.folders.size() == call.folder_entries.size() &&
         call.dated_files.size() == call.dates.size() &&
         call.dates.size() <= sources.entries.size() &&
         std::ranges::all_of(call.folder_entries, is_entry) &&
         std::ranges::all_of(call.dated_files, is_entry);
}

}  // namespace

Job job_for_call(const proto::CompileRequest& request, proto::NvrtcCall call) {
  if (request.sources) request.sources->validate();
  const auto has_nul = [](const std::string& word) { return word.find('\0') != std::string::npos; };
  if (!request.sources || !is_well_formed(*request.sources, call) ||
      std::ranges::any_of(request.flags, has_nul))
    throw Error(ErrorCode::invalid_argument, "The call of NVRTC is malformed.");
  const auto options = proto::NvrtcOptions::read(request.flags);
  if (options.unknown || !options.pch_words.empty()) {
    throw Error(ErrorCode::invalid_argument,
                concat("The daemon does not serve a call with the option ",
                       options.unknown.value_or("--pch"), '.'));
  }
  // Every look-up goes through them all, and the key compares each with each.
  constexpr std::size_t max_folders = proto::limits::source_roots / 4;
  if (options.include_dirs.size() > max_folders) {
    throw Error(ErrorCode::limit_exceeded,
                concat("The call has more than ", max_folders, " include folders."));
  }

  Job job{.sources = *request.sources,
          .kernels = request.kernels,
          .options = request.flags,
          .target = {},
          .features = {},
          .switches = {.is_call = true},
          .locations_in_key = proto::Locations(call, options).always};
  job.call = std::make_shared<const proto::NvrtcCall>(std::move(call));
  return job;
}

}  // namespace kiln::server
