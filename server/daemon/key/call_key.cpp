#include "server/daemon/key/call_key.hpp"

#include <algorithm>

#include "server/daemon/key/key.hpp"

namespace kiln::server {
namespace {

using proto::Locations;

// A look-up is recorded under the innermost folder that holds it, whichever NVRTC was searching. So
// a record means the same only where the folders lie within one another in the same way.
void add_nesting(Hasher& hasher, const Locations& locations) {
  std::vector<std::string> folders;
  folders.reserve(locations.values.size());
  for (const std::string& value : locations.values)
    folders.push_back(value.starts_with('/') ? proto::comparable_path(value) : "");
  for (Locations::Index outer = Locations::name_folder; outer < folders.size(); ++outer) {
    for (Locations::Index inner = Locations::name_folder; inner < folders.size(); ++inner) {
      if (folders[outer].empty() || !is_within(folders[inner], folders[outer])) continue;
      if (std::min(outer, inner) >= Locations::first_include_dir ||
          folders[inner] == folders[outer])
        hasher.add(outer).add(inner).add(folders[inner].substr(folders[outer].size()));
    }
  }
}

}  // namespace

JobSummary summary_of_call(const Job& job) {
  const proto::NvrtcCall& call = *job.call;
  const auto options = proto::NvrtcOptions::read(job.options);
  const Locations locations(call, options);

  JobSummary summary;
  if (!options.architectures.empty()) summary.target = options.architectures.back().text;
  summary.options = job.options;
  for (const proto::NvrtcOptions::Value& folder : options.include_dirs)
    summary.options[folder.word].erase(folder.start);
  summary.kernels = job.kernels;
  summary.switches = job.switches;

  const std::string& file_name = locations.values[Locations::file_name];
  Hasher hasher;
  hasher.add(call.build).add(sources_digest(job.sources)).add(call.header_names);
  hasher.add(call.source).add(call.headers);
  hasher.add(file_name.substr(std::min(file_name.rfind('.'), file_name.size())));
  hasher.add(call.name_is_a_hash ? 1U : 0U).add(call.name_is_in_working_folder ? 1U : 0U);
  hasher.add(call.folder_entries).add(call.dated_files);
  for (const std::int64_t date : call.dates) hasher.add(static_cast<std::uint64_t>(date));
  for (const std::string& folder : call.folders) {
    hasher.add(static_cast<std::uint64_t>(std::ranges::find(locations.values, folder) -
                                          locations.values.begin()));
    if (std::ranges::count(locations.values, folder) == 0) hasher.add(folder);
  }
  add_nesting(hasher, locations);
  hasher.add(digest_of_locations(
      job, std::vector(job.locations_in_key.begin(), job.locations_in_key.end())));
  summary.sources = hasher.finish();
  return summary;
}

std::string digest_of_locations(const Job& job, std::span<const Locations::Index> some) {
  Locations locations(*job.call, proto::NvrtcOptions::read(job.options));
  if (job.call->name_is_a_hash && !job.call->name_is_sought)
    locations.values[Locations::file_name].clear();
  Hasher hasher;
  for (const Locations::Index location : some)
    hasher.add(location).add(location < locations.values.size() ? locations.values[location] : "");
  return to_hex(hasher.finish());
}

}  // namespace kiln::server
