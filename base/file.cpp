#include "base/file.hpp"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <filesystem>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace kiln {
namespace {

constexpr std::int64_t ns_per_second = 1'000'000'000;

std::int64_t to_ns(const auto& time) {
  return time.tv_sec * ns_per_second + time.tv_nsec;
}

std::optional<FileStatus> status_at(int folder, const char* path, int flags) {
  // Older headers lack STATX_MNT_ID_UNIQUE, STATX_ATTR_MOUNT_ROOT and stx_mnt_id.
  constexpr unsigned unique_id = 0x4000;
  constexpr std::uint64_t mount_root = 0x2000;
  constexpr std::size_t place_of_id = 0x90 / sizeof(std::uint64_t);
  struct statx found;  // NOLINT(*-member-init): statx fills it, and a hit makes hundreds of calls.
  if (::statx(folder, path, flags, STATX_BASIC_STATS | unique_id, &found) != 0) return std::nullopt;

  FileStamp stamp{.device = makedev(found.stx_dev_major, found.stx_dev_minor),
                  .inode = found.stx_ino,
                  .size = static_cast<std::int64_t>(found.stx_size),
                  .modified_ns = to_ns(found.stx_mtime),
                  .changed_ns = to_ns(found.stx_ctime)};
  // Fixed times are whole seconds, except in EROFS, whose files are all immutable.
  if (stamp.is_coarse() || (found.stx_attributes & STATX_ATTR_IMMUTABLE) != 0) {
    stamp.mount = (found.stx_mask & unique_id) != 0
                      ? std::bit_cast<std::array<std::uint64_t, 32>>(found)[place_of_id]
                      : FileStamp::unknown_mount;
  }
  return FileStatus{.stamp = stamp,
                    .mode = found.stx_mode,
                    .owner = found.stx_uid,
                    .has_hard_links = found.stx_nlink > 1,
                    .is_mount_root = (found.stx_attributes & mount_root) != 0};
}

// It keeps whole seconds, but real ones.
bool is_on_lustre(const std::string& path) {
  constexpr auto lustre = 0x0bd00bd0;
  struct statfs system{};
  return ::statfs(path.c_str(), &system) == 0 && system.f_type == lustre;
}

}  // namespace

bool FileStamp::is_coarse() const {
  return changed_ns % ns_per_second == 0;
}

bool FileStamp::is_settled() const {
  // Timestamps tick every few milliseconds, but on some file systems every one or two seconds.
  const std::int64_t margin = is_coarse() ? 3 * ns_per_second : ns_per_second / 10;
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return changed_ns + margin < to_ns(now);
}

bool FileStamp::tells_images_apart(const std::string& path) const {
  return mount != unknown_mount || is_on_lustre(path);
}

bool FileStamp::vouches_for(const std::string& path) const {
  return is_settled() && tells_images_apart(path);
}

std::optional<FileStatus> fresh_status(const std::string& path, bool follows_links, int folder) {
  const int on_links = follows_links ? 0 : AT_SYMLINK_NOFOLLOW;
  return status_at(folder, path.c_str(), AT_STATX_FORCE_SYNC | AT_NO_AUTOMOUNT | on_links);
}

std::optional<FileStamp> stamp_of(const std::string& path) {
  const auto status = fresh_status(path, true);
  return status ? std::optional(status->stamp) : std::nullopt;
}

FileContents read_file(const std::string& path, std::size_t limit,
                       const std::function<void(int)>& before_reading) {
  const auto failure = [&] {
    return system_error(concat("Cannot read ", path),
                        errno == ENOENT ? ErrorCode::not_found : ErrorCode::invalid_argument);
  };
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  const auto status = file ? status_at(file.get(), "", AT_EMPTY_PATH) : std::nullopt;
  if (!status) throw failure();
  if (!S_ISREG(status->mode)) {
    throw Error(ErrorCode::invalid_argument, concat(path, " is not a regular file."));
  }

  const auto check_size = [&](std::size_t size) {
    if (size <= limit) return;
    throw Error(ErrorCode::limit_exceeded,
                concat(path, " is larger than the limit of ", limit, " bytes."));
  };
  const auto stated_size = static_cast<std::size_t>(status->stamp.size);
  check_size(stated_size);
  if (before_reading) before_reading(file.get());

  // Read to the end, not to that size: files in /proc and /sys misreport theirs. Some give nothing
  // to a second read.
  const std::size_t room = stated_size > 0 ? stated_size + 1 : 4096;
  FileContents contents{
      .bytes = std::string(room, '\0'), .stamp = status->stamp, .owner = status->owner};
  std::size_t filled = 0;
  while (true) {
    if (filled == contents.bytes.size()) contents.bytes.resize(2 * filled + 4096);
    const ssize_t count =
        ::read(file.get(), contents.bytes.data() + filled, contents.bytes.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw failure();
    if (count > 0) filled += static_cast<std::size_t>(count);
    check_size(filled);
  }
  contents.bytes.resize(filled);
  return contents;
}

std::string read_own_file(const std::string& path, std::size_t limit) {
  FileContents file = read_file(path, limit);
  if (file.owner != ::geteuid() && file.owner != 0) {
    throw Error(ErrorCode::permission_denied,
                concat(path, " belongs to user ", file.owner, ", so it is not trusted."));
  }
  return std::move(file.bytes);
}

void write_file(const std::string& path, std::string_view bytes, mode_t mode) {
  const auto failure = [&] { return system_error(concat("Cannot write ", path)); };
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode));
  if (!file) throw failure();
  while (!bytes.empty()) {
    const ssize_t count = ::write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw failure();
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  if (::close(file.release()) != 0) throw failure();
}

void replace_file(const std::string& path, std::string_view bytes) {
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    return write_file(path, bytes);
  const std::string real = absolute_path(path);
  const std::string partial = concat(real, ".partial-", ::gettid());
  try {
    write_file(partial, bytes, 0666);
    if (::rename(partial.c_str(), real.c_str()) != 0) throw system_error("Cannot write " + path);
  } catch (const Error&) {
    ::unlink(partial.c_str());
    throw;
  }
}

void make_private_folders(const std::string& path) {
  const auto make = [&] {
    if (::mkdir(path.c_str(), 0700) != 0) return errno == EEXIST;
    ::chmod(path.c_str(), 0700);  // A umask can take the owner's rights too.
    return true;
  };
  if (make()) return;
  const std::string parent(folder_of(path));
  if (errno == ENOENT && !parent.empty() && parent != path) {
    make_private_folders(parent);
    if (make()) return;
  }
  throw system_error(concat("Cannot create the folder ", path));
}

std::optional<std::string> real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved;  // NOLINT(*-member-init): realpath fills it.
  if (::realpath(path.c_str(), resolved.data()) == nullptr) return std::nullopt;
  return resolved.data();
}

std::string absolute_path(const std::string& path) {
  std::error_code failed;
  const auto absolute = std::filesystem::absolute(path, failed);
  if (failed) return path;
  const auto resolved = std::filesystem::weakly_canonical(absolute, failed);
  return normal_path((failed ? absolute : resolved).native());
}

std::string_view folder_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return {};
  return path.substr(0, slash == 0 ? 1 : slash);
}

std::string_view file_name_of(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string join_path(std::string_view folder, std::string_view name) {
  return concat(folder, folder.empty() || folder.ends_with('/') ? "" : "/", name);
}

std::string normal_path(std::string_view path) {
  // Most are normal already, and a compile looks up thousands.
  if (!path.ends_with('.') && !path.ends_with('/') && path.find("./") == std::string_view::npos &&
      path.find("//") == std::string_view::npos)
    return std::string(path);
  std::string normal = std::filesystem::path(path).lexically_normal();
  if (normal.size() > 1 && normal.ends_with('/')) normal.pop_back();
  return normal;
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder == "/" || path[folder.size()] == '/');
}

}  // namespace kiln
