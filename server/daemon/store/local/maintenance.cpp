#include "server/daemon/store/local/maintenance.hpp"

#include <chrono>
#include <ranges>

#include "base/file.hpp"
#include "base/text.hpp"
#include "server/daemon/store/local/entry_file.hpp"

namespace kiln::server {
namespace {

using Action = proto::CacheAction;
using File = DiskTier::File;

std::int64_t seconds_of(std::chrono::nanoseconds time) {
  return std::chrono::duration_cast<std::chrono::seconds>(time).count();
}

std::unique_ptr<proto::CacheEntry> describe(const File& file, const std::optional<Entry>& entry) {
  auto row = std::make_unique<proto::CacheEntry>();
  row->key = to_hex(file.name);
  row->bytes = file.bytes;
  row->last_used = seconds_of(file.last_used);
  if (entry) {
    row->source = printable(file_name_of(entry->summary.main));
    row->kernels = entry->artifact->kernels;
    row->target = entry->summary.target;
    row->toolchain = entry->artifact->toolchain;
  }
  return row;
}

bool is_damaged(const File& file) try {
  const std::string bytes = read_own_file(file.path, file.bytes);
  return !decode_entry(file.name, bytes) && !is_from_a_later_release(bytes);
} catch (const Error& error) {
  // Another daemon may have evicted or replaced it meanwhile.
  return error.code() != ErrorCode::not_found && error.code() != ErrorCode::limit_exceeded;
}

// `files` has the least recently used first.
std::vector<File> choose_to_prune(const std::vector<File>& files,
                                  const proto::CacheRequest& request) {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  std::uint64_t left = 0;
  for (const File& file : files) left += file.bytes;

  std::vector<File> chosen;
  for (const File& file : files) {
    const bool too_old =
        request.max_seconds >= 0 && seconds_of(now - file.last_used) >= request.max_seconds;
    if (!too_old && !(request.max_bytes >= 0 && std::cmp_greater(left, request.max_bytes))) break;
    left -= chosen.emplace_back(file).bytes;
  }
  return chosen;
}

}  // namespace

Maintained maintain(DiskTier& disk, const proto::CacheRequest& request, std::optional<uid_t> user) {
  Maintained done;
  const std::vector<File> files = disk.files();
  std::vector<File> doomed;
  if (request.action == Action::prune) doomed = choose_to_prune(files, request);
  if (request.action == Action::clear) doomed = files;

  for (const File& file : std::views::reverse(files)) {
    if (!file.is_entry) continue;
    if (request.action == Action::list) {
      const auto entry = disk.peek(file.name);
      if (!entry || entry->artifact->is_decision || (user && entry->user != *user)) continue;
      done.reply.entries.push_back(describe(file, entry));
    } else if (request.action == Action::verify && is_damaged(file)) {
      done.reply.entries.push_back(describe(doomed.emplace_back(file), std::nullopt));
    }
    ++done.reply.count;
  }

  if (!doomed.empty()) disk.remove(doomed);
  for (const File& file : doomed) {
    done.reply.removed_bytes += file.bytes;
    if (file.is_entry) done.removed.push_back(file.name);
  }
  done.reply.removed = done.removed.size();
  done.reply.cache_bytes = disk.bytes();
  return done;
}

}  // namespace kiln::server
