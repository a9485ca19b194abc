#pragma once

#include <string>

namespace kiln::server {

/// Where the rest of Kiln lies, relative to the running kilnd. A moved tree keeps working.
struct Installation {
  std::string worker;
  std::string preload;         ///< The library through which nvcc's programs reach files.
  std::string device_headers;  ///< Holds kiln/*.cuh.
  std::string builtin_library;
  std::string toolkits;  ///< May hold toolkits of Kiln's own, one in each subfolder.
};

const Installation& installation();

}  // namespace kiln::server
