#include "server/installation.hpp"

#include "proto/os/file.hpp"
#include "proto/os/process.hpp"

namespace kiln::server {

const Installation& installation() {
  static const Installation found = [] {
    const std::string bin(proto::folder_of(proto::executable_path()));
    const auto beside = [&](const char* path) {
      return proto::absolute_path(proto::join_path(bin, path));
    };
    return Installation{.worker = beside("kiln-worker"),
                        .preload = beside("../lib/kiln/libkiln-preload.so"),
                        .device_headers = beside("../share/kiln/include"),
                        .builtin_library = beside("../share/kiln/library"),
                        .toolkits = beside("../share/kiln/toolkits")};
  }();
  return found;
}

}  // namespace kiln::server
