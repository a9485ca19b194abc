#include "server/daemon/store/local/disk_tier.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <random>

#include "base/descriptor.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/values/limits.hpp"
#include "server/daemon/process/log.hpp"
#include "server/daemon/store/local/entry_file.hpp"

namespace kiln::server {
namespace {

// The total size of the entries, and the writers' lock.
class Ledger {
 public:
  Ledger(const std::string& folder, int flags)
      : file_(::open((folder + "/ledger").c_str(), flags | O_CLOEXEC, 0600)) {}

  // False if it cannot be had. One that was not had the last time is not waited for.
  [[nodiscard]] bool lock(bool waits) const {
    if (!file_) throw system_error("Cannot open the ledger");
    try {
      return lock_file(file_.get(), Clock::now() + std::chrono::seconds(waits ? 2 : 0));
    } catch (const Error&) {
      return false;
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
      throw system_error("Cannot write the ledger");
    }
  }

 private:
  using Line = std::array<char, 21>;  // A fixed width, so that one write replaces it whole.
  Descriptor file_;
};

std::optional<Digest> digest_named(const std::string& hex) {
  Digest digest{};
  if (hex.size() != 2 * digest.size()) return std::nullopt;
  for (std::size_t i = 0; i < digest.size(); ++i)
    std::from_chars(&hex[2 * i], &hex[(2 * i) + 2], digest.at(i), 16);
  return to_hex(digest) == hex ? std::optional(digest) : std::nullopt;
}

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
    make_private_folders(folder_);
    const Ledger ledger(folder_, O_RDWR | O_CREAT);
    had_the_lock_ = ledger.lock(had_the_lock_);
    for (const auto& file : std::filesystem::directory_iterator(folder_)) {
      if (matches_any(file.path().filename().native(), "incoming incoming-*.kiln"))
        ::unlink(file.path().c_str());
    }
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
  save_uses();
  const std::optional<Entry> entry = peek(key);
  if (!entry) return nullptr;
  set_last_use(path_of(key), now());
  return entry->artifact;
}

std::optional<Entry> DiskTier::peek(const Digest& key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string path = path_of(key);
  try {
    if (auto entry = decode_entry(key, read_own_file(path, 2 * proto::limits::frame_bytes)))
      return entry;
    log::warn("Ignoring ", path, ": it is damaged, or from a later release");
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) log::warn(error.what());
  }
  return std::nullopt;
}

bool DiskTier::has(const Digest& key) const {
  return !folder_.empty() && stamp_of(path_of(key));
}

void DiskTier::put(const Digest& key, const Entry& entry) {
  if (folder_.empty()) return;
  save_uses();
  try {
    publish(path_of(key), encode_entry(key, entry));
  } catch (const std::exception& error) {
    log::warn("An entry was not kept in ", folder_, ": ", error.what());
  }
}

std::vector<Digest> DiskTier::remember(const Digest& kernel, const Digest& key) {
  if (folder_.empty()) return {};
  const std::string path = path_of(kernel, "known");
  std::array<Digest, 8> known{};
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (::read(file.get(), known.data(), sizeof known) != sizeof known) known = {};

  std::vector<Digest> earlier;
  std::string bytes(as_text(key));
  for (const Digest& each : known) {
    if (each != Digest{}) earlier.push_back(each);
    if (each != key) bytes += as_text(each);
  }
  bytes.resize(sizeof known);
  try {
    publish(path, bytes);
  } catch (const std::exception& error) {
    log::debug(error.what());  // Only a note is lost.
  }
  return earlier;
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

std::vector<DiskTier::File> DiskTier::files() {
  namespace fs = std::filesystem;
  if (folder_.empty()) return {};
  save_uses();
  std::vector<File> found;
  for (const std::string_view shelf : {"entries", "known"}) {
    std::error_code absent;
    for (const fs::directory_entry& entry :
         fs::recursive_directory_iterator(join_path(folder_, shelf), absent)) {
      // The folder is the user's choice, so touch nothing that is not named like an entry.
      const auto name = digest_named(entry.path().filename());
      const auto stamp = name ? stamp_of(entry.path()) : std::nullopt;
      if (!name || !stamp) continue;
      found.push_back({.path = entry.path(),
                       .name = *name,
                       .is_entry = shelf == "entries",
                       .bytes = static_cast<std::uint64_t>(stamp->size),
                       .last_used = std::chrono::nanoseconds(stamp->modified_ns)});
    }
  }
  std::ranges::sort(found, {}, &File::last_used);
  return found;
}

void DiskTier::remove(std::span<const File> files) {
  const std::scoped_lock lock(writing_);
  const Ledger ledger(folder_, O_RDWR | O_CREAT);
  had_the_lock_ = ledger.lock(had_the_lock_);
  for (const File& file : files) {
    if (::unlink(file.path.c_str()) != 0 && errno != ENOENT)
      throw system_error("Cannot remove " + file.path);
  }
  ledger.write(make_room(0));
}

void DiskTier::remove(const Digest& key) {
  if (has(key)) remove(std::array{File{.path = path_of(key)}});
}

std::string DiskTier::path_of(const Digest& name, std::string_view shelf) const {
  const std::string hex = to_hex(name);
  return concat(folder_, "/", shelf, "/", hex.substr(0, 2), "/", hex);
}

void DiskTier::publish(const std::string& path, const std::string& bytes) {
  if (bytes.size() > limit_) return;
  const std::string incoming = concat(folder_, "/incoming-", std::random_device()(), ".kiln");
  make_private_folders(std::string(folder_of(path)));

  const std::scoped_lock lock(writing_);
  const Ledger ledger(folder_, O_RDWR | O_CREAT);
  had_the_lock_ = ledger.lock(had_the_lock_);
  std::optional<std::uint64_t> total = ledger.read();
  if (const auto old = stamp_of(path); old && ::unlink(path.c_str()) == 0) {
    // A file of another size was damaged, so the ledger may have counted it at either.
    const bool as_counted = total && *total >= bytes.size() && old->size == std::ssize(bytes);
    total = as_counted ? std::optional(*total - bytes.size()) : std::nullopt;
  }
  if (!total || *total + bytes.size() > limit_) total = make_room(bytes.size());
  ledger.write(*total + bytes.size());

  // No fsync: an entry that a power cut tears fails its checksum.
  try {
    write_file(incoming, bytes);
    set_last_use(incoming, now());
    if (std::rename(incoming.c_str(), path.c_str()) != 0)
      throw system_error("Cannot publish " + path);
  } catch (const Error&) {
    ::unlink(incoming.c_str());
    ledger.write(*total);
    throw;
  }
}

// Counts the files, evicts the least recently used if `needed` more bytes do not fit, and gives
// the size of what is left.
std::uint64_t DiskTier::make_room(std::uint64_t needed) {
  const std::vector<File> all = files();
  std::uint64_t total = 0;
  for (const File& file : all) total += file.bytes;
  if (total + needed <= limit_) return total;

  // Go a tenth below the limit, so that a full cache is not counted again on every store.
  const std::uint64_t goal = limit_ - limit_ / 10;
  for (const File& file : all) {
    if (total + needed <= goal) break;
    if (::unlink(file.path.c_str()) == 0) total -= file.bytes;
  }
  return total;
}

}  // namespace kiln::server
