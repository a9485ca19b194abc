#include "server/daemon/store/local/entry.hpp"

#include "proto/wire/flat.hpp"
#include "server/daemon/store/local/entry_generated.h"

namespace kiln::server {
namespace {

using proto::flat::read;
using proto::flat::write;

Digest read_digest(const flatbuffers::String* bytes) {
  Digest digest{};
  std::memcpy(digest.data(), bytes->data(), std::min<std::size_t>(bytes->size(), digest.size()));
  return digest;
}

}  // namespace

std::string pack_entry(const Entry& entry, std::chrono::microseconds compile_time) {
  const JobSummary& summary = entry.summary;
  const LibraryName named = entry.served_as.value_or(LibraryName());
  std::vector<std::string> all_paths;
  std::vector<std::string> all_marks;
  for (const auto& [path, mark] : summary.files) {
    all_paths.push_back(path);
    all_marks.push_back(mark);
  }

  proto::flat::Builder builder(entry.artifact->bytes.size() + 1024);
  const auto artifact = builder.CreateString(entry.artifact->bytes);
  const auto identity = builder.CreateString(std::string(as_text(entry.builder)));
  const auto target = write(builder, summary.target);
  const auto without = write(builder, summary.without);
  const auto options = write(builder, summary.options);
  const auto kernels = write(builder, summary.kernels);
  const auto sources = builder.CreateString(std::string(as_text(summary.sources)));
  const auto main = write(builder, summary.main);
  const auto include_dirs = write(builder, summary.include_dirs);
  const auto paths = write(builder, all_paths);
  const auto marks = write(builder, all_marks);
  const auto library = write(builder, named.library);
  const auto name = write(builder, named.kernel);
  const auto manifest = write(builder, named.manifest ? named.manifest->text() : "");
  const auto places = write(builder, summary.places);
  const auto host_options = write(builder, summary.host_options);
  const auto processor = write(builder, entry.processor);
  const auto linked = write(builder, named.linked);
  const Switches& switches = summary.switches;
  fb::FinishEntryBuffer(
      builder, fb::CreateEntry(builder, artifact, identity, entry.user, target, without, options,
                               kernels, sources, main, include_dirs, paths, marks, library, name,
                               manifest, places, compile_time.count(), entry.version, host_options,
                               static_cast<std::uint8_t>(switches.compiler), switches.strict,
                               switches.prune, switches.dump_only, switches.own_cccl, processor,
                               switches.is_call, static_cast<std::uint8_t>(switches.emit),
                               switches.is_link, switches.lto, linked));
  return proto::flat::finished(builder);
}

Entry unpack_entry(std::string_view bytes) {
  const auto verified = proto::flat::Verified::as<fb::Entry>(bytes, fb::EntryIdentifier(), "entry");
  const auto& root = *flatbuffers::GetRoot<fb::Entry>(bytes.data());
  std::string artifact = read(root.artifact());
  const proto::Artifact decoded = proto::decode_artifact(artifact);
  Entry entry{.artifact = make_cached(decoded, std::move(artifact),
                                      std::chrono::microseconds(root.compile_microseconds())),
              .summary = {.target = read(root.target()),
                          .without = read(root.without()),
                          .options = read(root.options()),
                          .kernels = read(root.kernels()),
                          .sources = read_digest(root.sources()),
                          .places = read(root.places()),
                          .host_options = read(root.host_options()),
                          .switches = {.compiler = static_cast<proto::Compiler>(root.compiler()),
                                       .strict = root.strict(),
                                       .prune = root.prune(),
                                       .dump_only = root.dump_only(),
                                       .own_cccl = root.own_cccl(),
                                       .is_call = root.is_call(),
                                       .emit = static_cast<proto::Emit>(root.emit()),
                                       .is_link = root.is_link(),
                                       .lto = root.lto()},
                          .main = read(root.main()),
                          .include_dirs = read(root.include_dirs()),
                          .files = {}},
              .builder = read_digest(root.builder()),
              .user = root.user(),
              .version = root.version(),
              .processor = root.processor() != nullptr ? read(root.processor()) : "x86-64"};

  const std::vector<std::string> paths = read(root.paths());
  const std::vector<std::string> marks = read(root.marks());
  for (std::size_t i = 0; i < std::min(paths.size(), marks.size()); ++i)
    entry.summary.files[paths[i]] = marks[i];
  if (root.name() != nullptr) {
    entry.served_as = {.library = read(root.library()),
                       .kernel = read(root.name()),
                       .manifest = std::make_shared<const proto::Contents>(read(root.manifest())),
                       .linked = read(root.linked())};
  }
  return entry;
}

}  // namespace kiln::server
