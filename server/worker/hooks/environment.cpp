#include "server/worker/hooks/environment.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstring>
#include <mutex>
#include <set>

#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln::server {
namespace {

struct Asked {
  std::mutex mutex;  // NVRTC has threads with --split-compile.
  std::set<std::string> names;
  std::string shell_folder;
};

Asked& asked() {
  static Asked& instance = *new Asked();
  return instance;
}

char* variable_for_nvrtc(std::string_view name) {
  const std::scoped_lock lock(asked().mutex);
  if (name == "PWD") return asked().shell_folder.empty() ? nullptr : asked().shell_folder.data();
  if (!matches_any(name, "CUDA_CACHE_* TMPDIR")) asked().names.emplace(name);
  return nullptr;
}

}  // namespace

std::vector<std::string> variables_asked_for() {
  return {asked().names.begin(), asked().names.end()};
}

void show_shell_folder(const std::string& folder) {
  asked().shell_folder = folder;
}

}  // namespace kiln::server

// NOLINTNEXTLINE(misc-use-internal-linkage)
char* kiln_getenv(const char* name) __asm__("getenv") __attribute__((visibility("default")));

char* kiln_getenv(const char* name) {
  Dl_info caller{};
  if (::dladdr(__builtin_return_address(0), &caller) != 0 && caller.dli_fname != nullptr &&
      kiln::matches_any(kiln::file_name_of(caller.dli_fname), "libnvrtc* libnvJitLink*"))
    return kiln::server::variable_for_nvrtc(name);

  const std::size_t length = std::strlen(name);
  for (char* const* setting = environ; setting != nullptr && *setting != nullptr; ++setting) {
    if (std::strncmp(*setting, name, length) == 0 && (*setting)[length] == '=')
      return *setting + length + 1;
  }
  return nullptr;
}
