#include "client/core/autostart.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace kiln::client {
namespace {

// The kilnd that belongs to this libkiln comes first, since it is of the same release.
std::string find_kilnd() {
  std::vector<std::string> folders;
  Dl_info library{};
  if (::dladdr(reinterpret_cast<void*>(&find_kilnd), &library) != 0 &&
      library.dli_fname != nullptr) {
    const std::string path = real_path(library.dli_fname).value_or("");
    if (path.find(".so") != std::string::npos) {
      for (const char* bin : {"/../bin", "/../../bin"})
        folders.push_back(concat(folder_of(path), bin));
    }
  }
  folders.emplace_back(folder_of(executable_path()));
  for (std::string& folder : split(environment("PATH"), ':')) folders.push_back(std::move(folder));

  for (const std::string& folder : folders) {
    std::string path = join_path(folder, "kilnd");
    if (path.starts_with('/') && ::access(path.c_str(), X_OK) == 0) return path;
  }
  throw Error(ErrorCode::no_daemon,
              "No daemon is running, and kilnd is neither beside libkiln nor on the PATH.");
}

// Racing clients take turns, so that the first starts a daemon and the rest find it.
class Turn {
 public:
  Turn(const std::string& path, Deadline deadline)
      : file_(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)) {
    if (!file_) throw system_error("Cannot create " + path, ErrorCode::no_daemon);
    ::fchmod(file_.get(), 0600);  // Whatever the umask, the next client must be able to open it.
    if (!lock_file(file_.get(), deadline)) {
      throw Error(ErrorCode::no_daemon, concat("Another process holds ", path,
                                               " and has not started the daemon in time."));
    }
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  // Closing is not enough if another thread has forked in the meantime.
  ~Turn() { ::flock(file_.get(), LOCK_UN); }

 private:
  Descriptor file_;
};

}  // namespace

void start_daemon(const Address& address, Deadline deadline) {
  const std::string program = find_kilnd();
  proto::prepare_runtime_folder(std::string(folder_of(address.socket)));
  const Turn turn(address.socket + ".start", deadline);
  if (proto::try_connect(address.socket)) return;

  std::vector<std::string> command = {program, "--detach", "--on-demand",
                                      "--socket=" + address.socket};
  for (const std::string& folder : address.profile.libraries)
    command.push_back("--library=" + folder);
  for (const std::string& folder : address.profile.toolkits)
    command.push_back("--toolkit=" + folder);

  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  Process starter(command, {.error = theirs.get()});
  theirs.close();
  const auto complaint = read_until_closed(ours.get(), deadline);
  if (complaint) starter.wait();
  if (proto::try_connect(address.socket)) return;

  std::string reason = complaint ? printable(*complaint) : "it did not listen in time.";
  if (reason.empty()) reason = concat("it ended at once. See ", address.socket, ".log.");
  while (reason.ends_with('\n')) reason.pop_back();
  throw Error(ErrorCode::no_daemon, concat("Cannot start ", program, ": ", reason));
}

}  // namespace kiln::client
