#include "base/file.hpp"

#include <fcntl.h>
#include <sys/sysmacros.h>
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

std::int64_t to_ns(const timespec& time) {
  return time.tv_sec * ns_per_second + time.tv_nsec;
}

}  // namespace

FileStamp FileStamp::of(const struct stat& status) {
  return {.device = status.st_dev,
          .inode = status.st_ino,
          .size = status.st_size,
          .modified_ns = to_ns(status.st_mtim),
          .changed_ns = to_ns(status.st_ctim)};
}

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

bool fresh_status(const std::string& path, struct stat& status, bool follows_links, int folder,
                  std::uint64_t* attributes) {
  struct statx found;  // NOLINT(*-member-init): statx fills it, and a hit makes hundreds of calls.
  if (::statx(folder, path.c_str(),
              AT_STATX_FORCE_SYNC | AT_NO_AUTOMOUNT | (follows_links ? 0 : AT_SYMLINK_NOFOLLOW),
              STATX_BASIC_STATS, &found) != 0)
    return false;
  if (attributes != nullptr) *attributes = found.stx_attributes;
  status.st_dev = makedev(found.stx_dev_major, found.stx_dev_minor);
  status.st_ino = found.stx_ino;
  status.st_mode = found.stx_mode;
  status.st_nlink = found.stx_nlink;
  status.st_size = static_cast<off_t>(found.stx_size);
  status.st_mtim = {.tv_sec = found.stx_mtime.tv_sec, .tv_nsec = found.stx_mtime.tv_nsec};
  status.st_ctim = {.tv_sec = found.stx_ctime.tv_sec, .tv_nsec = found.stx_ctime.tv_nsec};
  return true;
}

std::optional<FileStamp> stamp_of(const std::string& path) {
  struct stat status{};
  if (!fresh_status(path, status, true)) return std::nullopt;
  return FileStamp::of(status);
}

std::uint64_t unique_mount_id(const std::string& path) {
  constexpr unsigned unique_id = 0x4000;  // STATX_MNT_ID_UNIQUE, which older headers lack.
  struct statx found{};
  const bool is_known = ::statx(AT_FDCWD, path.c_str(), AT_NO_AUTOMOUNT, unique_id, &found) == 0 &&
                        (found.stx_mask & unique_id) != 0;
  // stx_mnt_id, which they lack too.
  constexpr std::size_t place = 0x90 / sizeof(std::uint64_t);
  return is_known ? std::bit_cast<std::array<std::uint64_t, 32>>(found)[place] : 0;
}

FileContents read_file(const std::string& path, std::size_t limit,
                       const std::function<void(int)>& before_reading) {
  const auto failure = [&] {
    return system_error(concat("Cannot read ", path),
                        errno == ENOENT ? ErrorCode::not_found : ErrorCode::invalid_argument);
  };
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) throw failure();
  if (!S_ISREG(status.st_mode)) {
    throw Error(ErrorCode::invalid_argument, concat(path, " is not a regular file."));
  }

  const auto check_size = [&](std::size_t size) {
    if (size <= limit) return;
    throw Error(ErrorCode::limit_exceeded,
                concat(path, " is larger than the limit of ", limit, " bytes."));
  };
  check_size(static_cast<std::size_t>(status.st_size));
  if (before_reading) before_reading(file.get());

  // Read to the end, not to st_size: files in /proc and /sys misreport theirs. Some give nothing to
  // a second read.
  const std::size_t room = status.st_size > 0 ? static_cast<std::size_t>(status.st_size) + 1 : 4096;
  FileContents contents{
      .bytes = std::string(room, '\0'), .stamp = FileStamp::of(status), .owner = status.st_uid};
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
