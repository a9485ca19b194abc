#include "server/daemon/net/socket_file.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/wire/endpoint.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

using namespace std::chrono_literals;

// A daemon that has just been killed accepts connections until the kernel has torn it down.
bool stays_alive(const std::string& path) {
  for (const auto deadline = Clock::now() + 300ms; proto::try_connect(path) || errno == EAGAIN;) {
    if (Clock::now() > deadline) return true;
    std::this_thread::sleep_for(20ms);
  }
  return false;
}

// Guests can pass through a folder that is made here, and can neither list nor change it.
void make_passable_folders(const std::string& path) {
  if (path.empty() || ::access(path.c_str(), F_OK) == 0) return;
  make_passable_folders(std::string(folder_of(path)));
  make_private_folders(path);
  if (::chmod(path.c_str(), 0711) != 0) throw system_error("Cannot open up " + path);
}

// One that was there before is somebody's own choice, and stays as it is.
void prepare_folder(const std::string& path, const Guests& guests) {
  if (guests.empty()) {
    make_private_folders(path);
    return;
  }
  make_passable_folders(path);
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 && (status.st_mode & (S_IXGRP | S_IXOTH)) == 0)
    log::warn("Other users cannot enter ", path, " to reach the socket. Give it mode 711.");
}

}  // namespace

void SocketFile::listen() {
  const sockaddr_un address = proto::socket_address(path_);
  prepare_folder(std::string(folder_of(path_)), guests_);
  const Descriptor turn = lock();
  if (!turn) throw system_error(concat("Cannot lock ", path_, ".lock"));

  struct stat status{};
  if (::lstat(path_.c_str(), &status) == 0) {
    if (!S_ISSOCK(status.st_mode)) {
      throw Error(ErrorCode::invalid_argument,
                  path_ + " exists and is not a socket. Name another --socket.");
    }
    if (stays_alive(path_)) {
      throw Error(ErrorCode::invalid_argument,
                  concat("A daemon is already listening on ", path_,
                         ". Stop it with `kiln stop`, or name another --socket."));
    }
    ::unlink(path_.c_str());
  }

  // Nobody can connect before listen, so there is no moment at which the umask decides who may.
  listener_ = Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!listener_ ||
      ::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      !guests_.open_socket(path_) || ::listen(listener_.get(), SOMAXCONN) != 0) {
    throw system_error("Cannot listen on " + path_);
  }
  file_ = Descriptor(::open(path_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
}

bool SocketFile::is_in_place() const {
  struct stat own{};
  const auto named = stamp_of(path_);
  return named && ::fstat(file_.get(), &own) == 0 && named->device == own.st_dev &&
         named->inode == own.st_ino;
}

void SocketFile::withdraw() noexcept {
  if (!is_in_place()) return;
  const Descriptor turn = lock();
  if (is_in_place()) ::unlink(path_.c_str());
  file_.close();
}

Descriptor SocketFile::lock() const {
  Descriptor file(
      ::open((path_ + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (file && !lock_file(file.get(), Clock::now() + 5s)) file.close();
  return file;
}

}  // namespace kiln::server
