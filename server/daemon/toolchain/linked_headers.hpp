#pragma once

#include <span>
#include <string>
#include <vector>

namespace kiln::server {

/// Where the links in the system's header `folders` lead, if that is outside them. Debian's MPI is
/// installed so, as is much under /usr/local. It reads every folder.
std::vector<std::string> linked_headers(std::span<const std::string> folders);

}  // namespace kiln::server
