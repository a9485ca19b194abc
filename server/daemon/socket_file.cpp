#include "server/daemon/socket_file.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>

#include "proto/os/file.hpp"
#include "proto/text.hpp"
#include "proto/wire/endpoint.hpp"

namespace kiln::server {

SocketFile::SocketFile(std::string path) : path_(std::move(path)) {
  const sockaddr_un address = proto::socket_address(path_);
  const auto taken = [&] {
    return Error(ErrorCode::invalid_argument,
                 proto::concat("A daemon is already listening on ", path_,
                               ". Stop it with `kiln stop`, or name another --socket."));
  };

  proto::make_private_folders(std::string(proto::folder_of(path_)));
  proto::Descriptor lock(
      ::open((path_ + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!lock) throw proto::system_error(proto::concat("Cannot create ", path_, ".lock"));
  // A daemon that has just been killed holds the lock until the kernel has torn it down.
  if (!proto::lock_file(lock.get(), proto::Clock::now() + std::chrono::milliseconds(500)))
    throw taken();

  struct stat status{};
  if (::lstat(path_.c_str(), &status) == 0) {
    if (!S_ISSOCK(status.st_mode))
      throw Error(ErrorCode::invalid_argument,
                  path_ + " exists and is not a socket. Name another --socket.");
    if (proto::try_connect(path_) || errno == EAGAIN) throw taken();
    ::unlink(path_.c_str());
  }

  // Nobody can connect before listen, so there is no moment at which the umask decides who may.
  listener_ = proto::Descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!listener_ ||
      ::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::chmod(path_.c_str(), 0600) != 0 || ::listen(listener_.get(), SOMAXCONN) != 0) {
    throw proto::system_error("Cannot listen on " + path_);
  }
  lock_ = std::move(lock);
}

void SocketFile::withdraw() noexcept {
  if (lock_) ::unlink(path_.c_str());
  lock_.close();
}

}  // namespace kiln::server
