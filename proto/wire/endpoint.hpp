#pragma once

#include <sys/types.h>
#include <sys/un.h>

#include <map>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace kiln::proto {

/// Kiln's release, such as "0.1.0".
const char* release();

/// A digest of the code and the kernels that the daemon of this build is made from. It keeps two
/// builds of one release from sharing a daemon or a cache entry.
const char* source_digest();

/// The settings that decide which kernels a daemon serves. Daemons that differ in them listen on
/// different default sockets. Paths are absolute.
struct DaemonProfile {
  std::vector<std::string> libraries;
  std::vector<std::string> toolkits;
};

/// The paths in a list like `KILN_LIBRARY`, made absolute.
std::vector<std::string> paths_in_environment(const char* name);

/// The environment variables that name prefixes in which the daemon looks for a toolkit.
std::vector<const char*> toolkit_variables();

/// Each variable that holds the path of a toolkit or of the host compiler, with that path made
/// absolute and its links kept.
std::map<std::string, std::string> paths_to_compilers();

/// The folder of Python packages that this Kiln was installed into; empty if it came in no wheel.
std::string site_packages();

/// Creates the default sockets' folder. Throws Error if another user could write to it.
void prepare_runtime_folder(const std::string& folder);

/// Where the daemon with `profile` listens unless it is told otherwise. Prepares its folder.
std::string default_socket_path(const DaemonProfile& profile);

/// Throws Error if `path` is too long for a socket.
sockaddr_un socket_address(const std::string& path);

/// A non-blocking connection to `path`; none, with `errno` set, if nobody accepts there.
Descriptor try_connect(const std::string& path);

/// The user at the other end of a connection. Nothing if the kernel does not say: older gVisor
/// answers with the asker's own credentials.
std::optional<uid_t> peer_user(int socket);

}  // namespace kiln::proto
