#include "server/daemon/store/record/recorder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/descriptor.hpp"
#include "base/file.hpp"
#include "proto/archive/records.hpp"
#include "proto/values/limits.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

using proto::ArchiveHead;

constexpr auto kind_of_file = proto::ArchiveKind::recording;
constexpr int compression_level = 3;

// The recording, locked. It is opened anew for each record, so that it can be moved away at any
// time.
class LockedFile {
 public:
  explicit LockedFile(const std::string& path)
      : path_(path), file_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600)) {
    if (!file_ || !lock_file(file_.get(), Clock::now() + std::chrono::seconds(5))) {
      throw system_error("Cannot open the recording " + path);
    }
  }

  // An empty file becomes an empty recording.
  [[nodiscard]] ArchiveHead head() const {
    std::string bytes(ArchiveHead::size, '\0');
    const ssize_t count = ::pread(file_.get(), bytes.data(), bytes.size(), 0);
    if (count < 0) throw system_error("Cannot read the recording " + path_);
    bytes.resize(static_cast<std::size_t>(count));
    if (bytes.empty()) write(bytes = ArchiveHead().encode(kind_of_file), 0);
    return ArchiveHead::decode(kind_of_file, bytes, path_);
  }

  void write(std::string_view bytes, std::uint64_t offset) const {
    // The head must not reach the disk before the block that it counts.
    if (::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) !=
            std::ssize(bytes) ||
        (offset > 0 && ::fdatasync(file_.get()) != 0)) {
      throw system_error("Cannot write the recording " + path_);
    }
  }

 private:
  const std::string& path_;
  Descriptor file_;
};

}  // namespace

Recorder::Recorder(std::string path) : path_(std::move(path)) {
  const LockedFile file(path_);
  std::ignore = file.head();
  proto::read_archive(kind_of_file, path_, [&](const proto::Record& record) {
    RequestIdentity identity;
    static_assert(sizeof identity == proto::record::request_digest_bytes);
    if (record.bytes.copy(reinterpret_cast<char*>(&identity), sizeof identity) > 0) note(identity);
  });
}

bool Recorder::has(const RequestIdentity& identity) {
  const std::scoped_lock lock(known_mutex_);
  const FileStamp now = stamp_of(path_).value_or(FileStamp());
  // The file has been moved away or emptied, and its successor needs every request anew.
  if (now.inode != inode_ || now.size == 0) known_.clear();
  return known_.contains(identity) && last_versions_[identity.kernel] == identity.version;
}

void Recorder::add(const RequestIdentity& identity, char kind, proto::CompileRequest request) try {
  const std::scoped_lock lock(writing_);
  if (has(identity)) return;
  append(identity, kind, std::move(request));
  note(identity);
} catch (const Error& error) {
  log::warn("A request was not recorded: ", error.what());
}

void Recorder::note(const RequestIdentity& identity) {
  const std::scoped_lock lock(known_mutex_);
  inode_ = stamp_of(path_).value_or(FileStamp()).inode;
  known_.insert(identity);
  last_versions_[identity.kernel] = identity.version;
}

void Recorder::append(const RequestIdentity& identity, char kind, proto::CompileRequest request) {
  const LockedFile file(path_);
  ArchiveHead head = file.head();
  std::vector<proto::Record> records;
  if (std::exchange(written_, std::nullopt) != head || text_bytes_ > proto::limits::source_bytes) {
    records.push_back({.kind = proto::record::restart, .bytes = {}});
    encoder_ = {};
    texts_.clear();
    text_bytes_ = 0;
  }

  if (request.sources) share_texts(*request.sources);
  for (proto::LinkInput& input : request.link) share_texts(input.sources);
  if (request.carried) {
    for (auto& [file_name, sources] : request.carried->sources) share_texts(sources);
  }
  const std::string frame = encoder_.frame({.id = 0, .body = std::move(request)});
  records.push_back(
      {.kind = kind,
       .bytes = concat(std::string_view(reinterpret_cast<const char*>(&identity), sizeof identity),
                       frame.substr(sizeof(std::uint32_t)))});

  const std::uint64_t end = head.length;
  file.write(head.add_block(records, compression_level), end);
  file.write(head.encode(kind_of_file), 0);
  written_ = head;
}

// Each connection has its own copy of a header, and the encoder knows a text again only as one
// object.
void Recorder::share_texts(proto::SourceSet& sources) {
  proto::SourceEntries::Map entries = sources.entries.map();
  for (auto& [path, entry] : entries) {
    if (!entry.contents) continue;
    const auto [known, is_new] = texts_.try_emplace(digest_of(*entry.contents), entry.contents);
    if (is_new) text_bytes_ += entry.contents->text().size();
    if (known->second->form() == entry.contents->form()) entry.contents = known->second;
  }
  sources.entries = proto::SourceEntries(std::move(entries));
}

}  // namespace kiln::server
