#include "proto/wire/endpoint.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <filesystem>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace kiln::proto {
namespace {

std::string runtime_folder() {
  // Containers and `su` often inherit an XDG_RUNTIME_DIR that is missing or another user's.
  const std::string xdg = environment("XDG_RUNTIME_DIR");
  struct stat status{};
  const bool usable =
      xdg.starts_with('/') && ::stat(xdg.c_str(), &status) == 0 && status.st_uid == ::geteuid();
  return usable ? join_path(xdg, "kiln") : concat("/tmp/kiln-", ::geteuid());
}

}  // namespace

const char* release() {
  return KILN_RELEASE;
}

std::vector<std::string> paths_in_environment(const char* name) {
  std::vector<std::string> folders = split(environment(name), ':');
  for (std::string& folder : folders) folder = absolute_path(folder);
  return folders;
}

std::vector<const char*> toolkit_variables() {
  return {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"};
}

std::map<std::string, std::string> paths_to_compilers() {
  std::vector<const char*> names = toolkit_variables();
  // Without a slash, it names a program on the PATH.
  if (environment("NVCC_CCBIN").find('/') != std::string::npos) names.push_back("NVCC_CCBIN");
  std::map<std::string, std::string> paths;
  for (const char* name : names) {
    std::error_code no_working_folder;
    if (const std::string path = environment(name); !path.empty())
      paths[name] = std::filesystem::absolute(path, no_working_folder);
  }
  return paths;
}

std::string site_packages() {
  Dl_info object{};
  const bool in_library = ::dladdr(reinterpret_cast<void*>(&runtime_folder), &object) != 0 &&
                          object.dli_fname != nullptr &&
                          file_name_of(object.dli_fname).starts_with("libkiln");
  const std::string binary = in_library ? absolute_path(object.dli_fname) : executable_path();
  std::string_view package = folder_of(folder_of(binary));
  if (file_name_of(binary).starts_with("libkiln-")) package = folder_of(package);  // In lib/kiln.
  return stamp_of(join_path(package, "py.typed")) ? std::string(folder_of(package)) : "";
}

void prepare_runtime_folder(const std::string& folder) {
  struct stat status{};
  make_private_folders(folder);
  if (::lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw Error(ErrorCode::no_daemon,
                concat(folder,
                       " is not a folder that only this user can write to. Remove it, or "
                       "name a socket elsewhere with KILN_SOCKET."));
  }
}

std::string default_socket_path(const DaemonProfile& profile) {
  std::string settings = concat(release(), source_digest(), '\n', join(profile.libraries, ":"),
                                '\n', join(profile.toolkits, ":"), '\n', site_packages());
  for (const auto& [name, path] : paths_to_compilers()) settings += concat('\n', name, '=', path);
  for (const char* name :
       {"KILN_NO_TOOLKIT_SEARCH", "KILN_NO_COMPILE", "KILN_SHARED_PREFIX", "KILN_SHARED_READ_ONLY",
        "KILN_SHARED_UNSIGNED", "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH"})
    settings += concat('\n', environment(name));
  const std::string server = environment("KILN_SHARED_CACHE");
  settings += concat('\n', server.substr(server.rfind('@') + 1));  // Without its password.
  for (const char* name : {"KILN_BUNDLE", "KILN_RECORD"})
    settings += concat('\n', join(paths_in_environment(name), ":"));
  // A daemon keeps its bundles as it read them, so a rebuilt one needs another daemon.
  for (const std::string& bundle : paths_in_environment("KILN_BUNDLE"))
    settings += concat('\n', stamp_of(bundle).value_or(FileStamp()).changed_ns);
  const auto digest = std::bit_cast<std::array<std::uint8_t, 8>>(fnv1a(settings));
  const std::string folder = runtime_folder();
  prepare_runtime_folder(folder);
  return concat(folder, "/", to_hex(digest), ".sock");
}

sockaddr_un socket_address(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  if (path.size() >= sizeof address.sun_path) {
    throw Error(
        ErrorCode::invalid_argument,
        concat("The socket path ", path, " is ", path.size(), " bytes long, and Linux allows ",
               sizeof address.sun_path - 1, ". Name a shorter one with KILN_SOCKET."));
  }
  path.copy(address.sun_path, path.size());
  return address;
}

Descriptor try_connect(const std::string& path) {
  const sockaddr_un address = socket_address(path);
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // A program that has closed a standard stream may still write to it.
  if (socket && socket.get() <= STDERR_FILENO)
    socket = Descriptor(::fcntl(socket.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!socket) throw system_error("Cannot make a socket");
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return {};
  }
  return socket;
}

std::optional<uid_t> peer_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid == ::getpid())
    return std::nullopt;
  return peer.uid;
}

}  // namespace kiln::proto
