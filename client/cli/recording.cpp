#include "client/cli/recording.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "proto/archive/archive.hpp"
#include "proto/archive/records.hpp"
#include "proto/wire/decoder.hpp"

namespace kiln::cli {
namespace {

// Two requests of one version can differ in the headers that only a macro names, but in no text.
bool contradict(const proto::SourceSet& one, const proto::SourceSet& other) {
  return std::ranges::any_of(one.entries, [&](const auto& each) {
    const auto same_path = other.entries.find(each.first);
    return same_path != other.entries.end() && each.second.contents && same_path->second.contents &&
           each.second.contents->text() != same_path->second.contents->text();
  });
}

bool contradict(const proto::CarriedKernel& one, const proto::CarriedKernel& other) {
  return one.manifest != other.manifest ||
         !std::ranges::equal(one.sources, other.sources, [](const auto& a, const auto& b) {
           return a.first == b.first && !contradict(a.second, b.second);
         });
}

}  // namespace

std::vector<RecordedRequest> read_recordings(std::span<const std::string> paths) {
  namespace record = proto::record;
  std::vector<RecordedRequest> requests;
  std::set<std::string> seen;
  std::map<std::string, proto::CarriedKernel> last_versions;
  for (const std::string& path : paths) {
    proto::Decoder decoder;
    proto::read_archive(proto::ArchiveKind::recording, path, [&](proto::Record next) {
      if (next.kind == record::restart) decoder = {};
      if (next.kind != record::request && next.kind != record::step && next.kind != record::miss)
        return;
      const std::string identity = next.bytes.substr(0, record::request_digest_bytes);
      proto::Message message = decoder.message(next.bytes.erase(0, identity.size()));
      auto* request = std::get_if<proto::CompileRequest>(&message.body);
      if (request == nullptr) return;
      if (request->carried) last_versions[request->name] = *request->carried;
      if (seen.insert(identity).second) requests.push_back({std::move(*request), next.kind});
    });
  }

  for (auto& [request, kind] : requests) {
    if (request.carried && contradict(*request.carried, last_versions[request.name]))
      request.carried = last_versions[request.name];
  }
  return requests;
}

}  // namespace kiln::cli
