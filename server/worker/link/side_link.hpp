#pragma once

#include <sys/types.h>

#include <span>
#include <string>

#include "base/descriptor.hpp"
#include "server/worker/tools/nvjitlink.hpp"

namespace kiln::server {

/// One run of nvJitLink in a child process. It runs beside its parent, which also outlives the
/// crashes that some wrong inputs cause, and gets the errors that nvJitLink only prints.
class SideLink {
 public:
  SideLink(const NvJitLink& linker, std::span<const NvJitLink::Input> inputs,
           std::span<const std::string> options);

  /// Call it once.
  orders::LinkedT wait();

 private:
  Descriptor result_;
  Descriptor printed_;
  pid_t pid_ = 0;
};

}  // namespace kiln::server
