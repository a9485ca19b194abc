#include "server/daemon/process/installation.hpp"

#include "base/file.hpp"
#include "base/process.hpp"

namespace kiln::server {

const Installation& installation() {
  static const Installation found = [] {
    const std::string bin(folder_of(executable_path()));
    const auto beside = [&](const char* path) { return absolute_path(join_path(bin, path)); };
    return Installation{.worker = beside("kiln-worker"),
                        .preload = beside("../lib/kiln/libkiln-preload.so"),
                        .device_headers = beside("../share/kiln/include"),
                        .builtin_library = beside("../share/kiln/library"),
                        .toolkits = beside("../share/kiln/toolkits")};
  }();
  return found;
}

}  // namespace kiln::server
