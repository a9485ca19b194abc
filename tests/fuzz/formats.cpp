// What arrives on the socket, and what is stored.

#include <sys/mman.h>

#include <filesystem>

#include "base/descriptor.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "client/cli/recording.hpp"
#include "proto/archive/archive.hpp"
#include "proto/archive/records.hpp"
#include "proto/wire/decoder.hpp"
#include "proto/wire/encoder.hpp"
#include "proto/wire/frame.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/process/log.hpp"
#include "server/daemon/resolve/call_job.hpp"
#include "server/daemon/serve/sizes.hpp"
#include "server/daemon/store/bundle/bundles.hpp"
#include "server/daemon/store/fleet/sealed_entry.hpp"
#include "server/daemon/store/local/entry_file.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/unit/golden_bytes.hpp"

namespace kiln::fuzz {
namespace {

using proto::ArchiveKind;

std::string fixture(const std::string& name) {
  return join_path(KILN_FIXTURES, name);
}

std::string bytes_of(const std::string& path) {
  return read_file(path, proto::limits::mebibyte).bytes;
}

void require_to_stay_in_its_folder(const proto::SourceSet& sources) {
  if (!accepts([&] { sources.validate(); })) return;
  for (const auto& [path, entry] : sources.entries) {
    require(path.starts_with('@') && normal_path(path) == path, "a valid path is plain");
    require(entry.link.empty() || sources.entries.contains(entry.link), "a link stays inside");
    require(sources.resolve(path).entry != nullptr || !sources.aliases.empty(),
            "an entry is found");
  }
  std::ignore = sources.main_contents().includes();
  std::ignore = server::sources_digest(sources);
}

void use(const proto::Message& message) {
  accepts([&] { server::require_within_limits(message.body); });
  if (const auto* request = std::get_if<proto::CompileRequest>(&message.body)) {
    if (request->sources) require_to_stay_in_its_folder(*request->sources);
    if (const auto& call = request->call)
      accepts([&] { server::JobSummary::of(server::job_for_call(*request, *call)); });
  }
  if (const auto* reply = std::get_if<proto::CompileReply>(&message.body))
    accepts([&] { proto::decode_artifact(*reply->artifact); });

  const auto again = [](const std::string& frame) {
    return proto::Decoder().message(frame.substr(4));
  };
  const std::string frame = proto::Encoder().frame(message);
  require(again(frame).body.index() == message.body.index(), "what Kiln writes, it reads");
}

bool frames(std::string_view input) {
  proto::FrameReader reader;
  proto::Decoder decoder;
  const std::size_t piece = 1 + input.size() % 97;
  while (!input.empty()) {
    const std::span<char> room = reader.room();
    const std::size_t count = input.copy(room.data(), std::min(piece, room.size()));
    reader.commit(count);
    input.remove_prefix(count);

    std::vector<proto::Message> messages;
    const auto read = [&] {
      while (const auto payload = reader.next()) messages.push_back(decoder.message(*payload));
    };
    if (!accepts(read)) return false;
    for (const proto::Message& message : messages) use(message);
  }
  return true;
}

Inputs frame_seeds() {
  using namespace proto::golden;
  Inputs seeds;
  for (const std::string_view hex :
       {hello, welcome, failure, compile_request, compile_reply, list_reply_with_values,
        features_request, features_reply, stats_reply, doctor_request, doctor_reply,
        warming_request, warming_reply, cache_request, cache_reply, request_to_remember,
        recall_request, recall_reply, request_with_new_texts}) {
    std::string& bytes = seeds.emplace_back();
    for (std::size_t at = 0; at < hex.size(); at += 2)
      bytes += static_cast<char>(std::stoi(std::string(hex.substr(at, 2)), nullptr, 16));
  }
  for (const char* name : {"v1.recording", "calls.recording"}) {
    proto::Encoder encoder;
    std::string& conversation = seeds.emplace_back();
    for (const cli::RecordedRequest& each : cli::read_recordings(std::array{fixture(name)})) {
      for (const unsigned id : {1U, 2U}) conversation += encoder.frame({id, each.request});
    }
  }
  return seeds;
}

// No mutation gets past a checksum, so each stored format is also tried with a right one.
bool entries(std::string_view input) {
  const server::Digest key{};
  require(!server::decode_entry(key, input), "an entry needs its checksum");
  require(!server::unseal_entry(key, input, "secret"), "a shared entry needs its seal");
  std::ignore = server::is_from_a_later_release(input);

  std::string file = concat(std::string_view("KENT\1\0\0\0", 8), server::as_text(key), input);
  file += server::as_text(server::sha256(file));
  const auto entry = server::decode_entry(key, file);
  if (!entry) return false;
  std::ignore = server::differences(entry->summary, {});
  const auto shared =
      server::unseal_entry(key, server::seal_entry(key, *entry->artifact, "secret"), "secret");
  require(shared && shared->bytes == entry->artifact->bytes, "what Kiln seals, it unseals");
  require(server::decode_entry(key, server::encode_entry(key, *entry)).has_value(),
          "what Kiln writes, it reads");
  return true;
}

Inputs entry_seeds() {
  Inputs seeds;
  for (const auto& file :
       std::filesystem::recursive_directory_iterator(fixture("v1.cache/entries"))) {
    if (file.is_regular_file())
      seeds.push_back(bytes_of(file.path()).substr(40, file.file_size() - 72));
  }
  return seeds;
}

constexpr std::string_view record_mark = "<next>";

// The input is a whole file, or else records with marks between them.
bool archive(ArchiveKind kind, std::string_view input, void (*read)(const std::string& path)) {
  std::string file(input);
  if (!input.starts_with('K')) {
    std::vector<proto::Record> records;
    for (std::string rest = file; !rest.empty();) {
      auto [record, others] = halves(rest, record_mark);
      if (!record.empty()) records.push_back({record[0], record.substr(1)});
      rest = std::move(others);
    }
    proto::ArchiveHead head;
    const std::string block = head.add_block(records, 1);
    file = head.encode(kind) + block;
  }
  const Descriptor memory(::memfd_create("archive", MFD_CLOEXEC));
  const std::string path = concat("/proc/self/fd/", memory.get());
  write_file(path, file);
  return accepts([&] { read(path); });
}

Inputs archive_seeds(ArchiveKind kind, const std::string& name) {
  std::string records;
  proto::read_archive(kind, fixture(name), [&](const proto::Record& record) {
    records += concat(record.kind, record.bytes, record_mark);
  });
  return {bytes_of(fixture(name)), records};
}

void open_bundle(const std::string& path) {
  [[maybe_unused]] static const bool is_quiet =
      (server::log::open(server::log::Level::error, server::log::Format::text, ""), true);
  const server::Bundles bundles(std::array{path});
  std::ignore = bundles.best_for({.capability = 90, .driver_version = 13000, .name = ""});
  server::JobSummary asked;
  asked.target = "sm_90a";
  std::ignore = bundles.describe_nearest("k.cu", std::array{asked}, {});
  for (const server::NamedRecipe& recipe : bundles.recipes()) std::ignore = recipe.describe();
}

void open_recording(const std::string& path) {
  for (cli::RecordedRequest& each : cli::read_recordings(std::array{path}))
    use({1, std::move(each.request)});
}

proto::SourceSpec spec_with_fixtures() {
  std::string code;
  for (const char* name : {"v1.cache/ledger", "v2.cache/ledger", "none.h"})
    code += concat("#include \"", name, "\"\n");
  return {.main = "k.cu",
          .main_in_memory = true,
          .in_memory = {{"k.cu", std::make_shared<const proto::Contents>(code)}},
          .include_dirs = {KILN_FIXTURES, fixture("findings/cubins"), fixture("findings/targets")},
          .pre_includes = {"none.h"},
          .guesses = true};
}

bool receipts(std::string_view input) {
  proto::FileCache files;
  return accepts([&] {
    proto::Gatherer gatherer(spec_with_fixtures(), files, {{}, std::string(input), 1});
    require(gatherer.sources().entries.size() == 1, "a receipt brings no file");
    std::vector<std::string> missing = {"@1/none.h"};
    gatherer.drop_toolkit_lookups(missing, {});
    std::ignore = gatherer.entry_of(KILN_FIXTURES);
    if (gatherer.is_current()) gatherer.add_existing(missing);
  });
}

Inputs receipt_seeds() {
  proto::FileCache files;
  return {proto::Gatherer(spec_with_fixtures(), files).take_receipt()};
}

bool decisions(std::string_view input) {
  return accepts([&] {
    const proto::Decision decision = proto::decode_decision(std::string(input));
    for (const auto& trial : decision.trials) std::ignore = proto::show_config(decision, *trial);
    const proto::Trial* winner = proto::winner_of(decision);
    require(winner == nullptr || winner->outcome == proto::Outcome::timed, "a winner was timed");
  });
}

Inputs decision_seeds() {
  Inputs seeds;
  proto::read_archive(ArchiveKind::bundle, fixture("tuned.bundle"), [&](proto::Record record) {
    if (record.kind == proto::record::decision) seeds.push_back(std::move(record.bytes));
  });
  return seeds;
}

}  // namespace

std::vector<Target> format_targets() {
  return {{"frames", frames, frame_seeds},
          {"receipts", receipts, receipt_seeds},
          {"decisions", decisions, decision_seeds},
          {"entries", entries, entry_seeds},
          {"bundles",
           [](std::string_view input) { return archive(ArchiveKind::bundle, input, open_bundle); },
           [] { return archive_seeds(ArchiveKind::bundle, "v1.bundle"); }},
          {"recordings",
           [](std::string_view input) {
             return archive(ArchiveKind::recording, input, open_recording);
           },
           [] { return archive_seeds(ArchiveKind::recording, "v1.recording"); }}};
}

}  // namespace kiln::fuzz
