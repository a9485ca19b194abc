#include "proto/worker/source_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace kiln::proto {
namespace {

constexpr std::string_view name_prefix = "kiln-compile-";

// Memory-backed places come before /tmp, since the files live for one compile.
std::vector<std::string> places() {
  std::vector<std::string> folders = {environment("TMPDIR"), environment("XDG_RUNTIME_DIR"),
                                      "/dev/shm", "/tmp"};
  std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
  return folders;
}

// Fails for a link, for another user's folder, and for one that is locked or has been removed.
Descriptor lock_folder(const std::string& path) {
  Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  const bool locked = folder && ::flock(folder.get(), LOCK_EX | LOCK_NB) == 0 &&
                      ::fstat(folder.get(), &status) == 0;
  return locked && status.st_uid == ::geteuid() && status.st_nlink > 0 ? std::move(folder)
                                                                       : Descriptor();
}

void write_entry(const std::string& root, const std::string& name, const SourceEntry& entry,
                 std::time_t time) {
  const std::string path = join_path(root, name);
  if (entry.contents) {
    write_file(path, entry.contents->text());
    const std::array<timespec, 2> times = {
        {{.tv_sec = time, .tv_nsec = 0}, {.tv_sec = time, .tv_nsec = 0}}};
    ::utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
  } else if (entry.is_folder()
                 ? ::mkdir(path.c_str(), 0700) != 0
                 : ::symlink(join_path(root, entry.link).c_str(), path.c_str()) != 0) {
    throw system_error("Cannot create " + path);
  }
}

}  // namespace

SourceFolder::SourceFolder(const SourceSet& sources) {
  std::string problems;
  for (const std::string& place : places()) {
    try {
      fill(place, sources);
      return;
    } catch (const Error& error) {
      remove();
      problems += concat(' ', error.what());
    }
  }
  throw Error(ErrorCode::internal,
              "The daemon has nowhere to put the sources; set its TMPDIR." + problems);
}

SourceFolder::~SourceFolder() {
  remove();
}

void SourceFolder::sweep() {
  for (const std::string& place : places()) {
    std::error_code ignored;
    for (std::filesystem::directory_iterator it(place, ignored), end; it != end;
         it.increment(ignored)) {
      if (!it->path().filename().native().starts_with(name_prefix)) continue;
      if (const auto lock = lock_folder(it->path()))
        std::filesystem::remove_all(it->path(), ignored);
    }
  }
}

void SourceFolder::fill(const std::string& parent, const SourceSet& sources) {
  // Another daemon's sweep can take a new folder before it is locked.
  for (int attempt = 0; attempt < 3 && !lock_; ++attempt) {
    std::string name = concat(parent, "/", name_prefix, "XXXXXX");
    if (::mkdtemp(name.data()) == nullptr) break;
    path_ = std::move(name);
    lock_ = lock_folder(path_);
  }
  if (!lock_) throw system_error("Cannot make a folder in " + parent);

  // A folder's name sorts before the names in it. No two files get one time, since g++'s
  // `#pragma once` would then take two with the same text for one file. A past time could be that
  // of a header which was just installed.
  std::time_t time = std::time(nullptr);
  for (const auto& [name, entry] : sources.entries) write_entry(path_, name, entry, ++time);
}

void SourceFolder::remove() {
  std::error_code ignored;
  if (!path_.empty()) std::filesystem::remove_all(path_, ignored);
  path_.clear();
  lock_.close();
}

}  // namespace kiln::proto
