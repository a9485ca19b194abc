#include "server/cache/disk_tier.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <thread>

#include "proto/limits.hpp"
#include "proto/os/descriptor.hpp"
#include "proto/os/file.hpp"
#include "server/cache/entry_file.hpp"
#include "server/log.hpp"

namespace kiln::server {
namespace {

// The total size of the entries, and the writers' lock.
class Ledger {
 public:
  Ledger(const std::string& folder, int flags)
      : file_(::open((folder + "/ledger").c_str(), flags | O_CLOEXEC, 0600)) {}

  void lock() const {
    if (!file_) throw proto::system_error("Cannot open the ledger");
    if (!proto::lock_file(file_.get(), proto::Clock::now() + std::chrono::seconds(2))) {
      throw Error(ErrorCode::internal, "Another daemon has held the ledger for too long.");
    }
  }

  [[nodiscard]] std::optional<std::uint64_t> read() const {
    Line line{};
    std::uint64_t total = 0;
    if (::pread(file_.get(), line.data(), line.size(), 0) != std::ssize(line)) return std::nullopt;
    const auto [end, error] = std::from_chars(line.begin(), line.end(), total);
    if (error != std::errc() || end != &line.back()) return std::nullopt;
    return total;
  }

  void write(std::uint64_t total) const {
    const std::string digits = std::to_string(total);
    const std::string line = std::string(sizeof(Line) - 1 - digits.size(), '0') + digits + '\n';
    if (::pwrite(file_.get(), line.data(), line.size(), 0) != std::ssize(line)) {
      throw proto::system_error("Cannot write the ledger");
    }
  }

 private:
  using Line = std::array<char, 21>;  // A fixed width, so that one write replaces it whole.
  proto::Descriptor file_;
};

timespec now() {
  timespec time{};
  ::clock_gettime(CLOCK_REALTIME, &time);
  return time;
}

// The kernel's own "now" is coarse, and would leave uses in one tick unordered.
void set_last_use(const std::string& path, const timespec& time) {
  const std::array times = {time, time};
  ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
}

}  // namespace

DiskTier::DiskTier(std::string folder, std::uint64_t limit)
    : folder_(std::move(folder)), limit_(limit) {
  if (folder_.empty()) return;
  try {
    proto::make_private_folders(folder_);
    const Ledger ledger(folder_, O_RDWR | O_CREAT);
    ledger.lock();
    ::unlink((folder_ + "/incoming").c_str());
    const auto total = ledger.read();
    if (!total || *total > limit_) ledger.write(make_room(0));
  } catch (const std::exception& error) {
    log::warn("The cache in ", folder_, " cannot be written: ", error.what());
  }
}

DiskTier::~DiskTier() {
  save_uses();
}

ArtifactPtr DiskTier::find(const Digest& key) {
  if (folder_.empty()) return nullptr;
  save_uses();
  const std::string path = path_of(key);
  try {
    if (auto artifact =
            decode_entry(key, proto::read_file(path, proto::limits::frame_bytes).bytes)) {
      set_last_use(path, now());
      return artifact;
    }
    log::warn("Ignoring ", path, ": it is damaged, or from a later release");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) log::warn(error.what());
  }
  return nullptr;
}

void DiskTier::put(const Digest& key, const CachedArtifact& artifact) {
  if (folder_.empty()) return;
  save_uses();
  try {
    const std::string bytes = encode_entry(key, artifact);
    if (bytes.size() <= limit_) publish(key, bytes);
  } catch (const std::exception& error) {
    log::warn("An entry was not kept in ", folder_, ": ", error.what());
  }
}

proto::Descriptor DiskTier::lease(const Digest& key, const std::stop_token& stop,
                                  proto::Deadline deadline) const {
  if (folder_.empty()) return {};
  proto::Descriptor file(::open((folder_ + "/leases").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  struct flock byte{};
  byte.l_type = F_WRLCK;
  byte.l_start = static_cast<off_t>(DigestHash()(key) >> 2U);
  byte.l_len = 1;
  for (bool first = true; ::fcntl(file.get(), F_OFD_SETLK, &byte) != 0 && errno == EAGAIN;
       first = false) {
    if (stop.stop_requested() || proto::Clock::now() > deadline) break;
    if (first) log::debug("Waiting for another daemon's compile");
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return file;
}

void DiskTier::note_use(const Digest& key) {
  if (folder_.empty()) return;
  const std::scoped_lock lock(uses_mutex_);
  uses_[key] = now();
}

void DiskTier::save_uses() {
  decltype(uses_) uses;
  {
    const std::scoped_lock lock(uses_mutex_);
    uses.swap(uses_);
  }
  for (const auto& [key, time] : uses) set_last_use(path_of(key), time);
}

std::uint64_t DiskTier::bytes() const {
  return folder_.empty() ? 0 : Ledger(folder_, O_RDONLY).read().value_or(0);
}

std::string DiskTier::path_of(const Digest& key) const {
  const std::string name = proto::to_hex(key);
  return proto::concat(folder_, "/entries/", name.substr(0, 2), "/", name);
}

void DiskTier::publish(const Digest& key, const std::string& bytes) {
  const std::string path = path_of(key);
  const std::string incoming = folder_ + "/incoming";
  proto::make_private_folders(std::string(proto::folder_of(path)));

  const std::scoped_lock lock(writing_);
  const Ledger ledger(folder_, O_RDWR | O_CREAT);
  ledger.lock();
  // Replacing an entry, a damaged one say, is rare enough to pay for a recount.
  const bool replaces = ::unlink(path.c_str()) == 0;
  const auto known = ledger.read();
  const std::uint64_t total =
      known && !replaces && *known + bytes.size() <= limit_ ? *known : make_room(bytes.size());
  ledger.write(total + bytes.size());

  // No fsync: an entry that a power cut tears fails its checksum.
  try {
    proto::write_file(incoming, bytes);
    set_last_use(incoming, now());
    if (std::rename(incoming.c_str(), path.c_str()) != 0)
      throw proto::system_error("Cannot publish " + path);
  } catch (const Error&) {
    ::unlink(incoming.c_str());
    ledger.write(total);
    throw;
  }
}

// Counts the entries, evicts the least recently used if `needed` more bytes do not fit, and gives
// the size of what is left.
std::uint64_t DiskTier::make_room(std::uint64_t needed) {
  namespace fs = std::filesystem;
  std::vector<std::pair<proto::FileStamp, std::string>> entries;
  std::uint64_t total = 0;
  std::error_code absent;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(folder_ + "/entries", absent)) {
    // The folder is the user's choice, so touch nothing that is not named like an entry.
    const std::string name = entry.path().filename();
    if (name.size() != 2 * sizeof(Digest) ||
        name.find_first_not_of("0123456789abcdef") != std::string::npos)
      continue;
    if (const auto stamp = proto::stamp_of(entry.path())) {
      entries.emplace_back(*stamp, entry.path());
      total += static_cast<std::uint64_t>(stamp->size);
    }
  }
  if (total + needed <= limit_) return total;

  // Go a tenth below the limit, so that a full cache is not counted again on every store.
  const std::uint64_t goal = limit_ - limit_ / 10;
  std::ranges::sort(entries, {}, [](const auto& entry) { return entry.first.modified_ns; });
  for (const auto& [stamp, path] : entries) {
    if (total + needed <= goal) break;
    if (::unlink(path.c_str()) == 0) total -= static_cast<std::uint64_t>(stamp.size);
  }
  return total;
}

}  // namespace kiln::server
