#pragma once

#include <string>
#include <vector>

/// Some environment variables change NVRTC's code, and none is in a key. So kiln-worker defines
/// getenv(3), and NVRTC finds nothing there.
namespace kiln::server {

/// The names that NVRTC has asked for since it was loaded, but for those that change no result.
std::vector<std::string> variables_asked_for();

/// From now on, NVRTC finds `folder` in PWD.
void show_shell_folder(const std::string& folder);

}  // namespace kiln::server
