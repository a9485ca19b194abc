#pragma once

#include <optional>
#include <string>

#include <kiln/request.hpp>

#include "proto/gather/gatherer.hpp"

struct __attribute__((visibility("hidden"))) kiln::Source::State {
  std::string library_name;
  std::optional<proto::SourceSpec> spec;  ///< Set unless it is a library kernel.
  std::shared_ptr<const proto::Gatherer> frozen =
      nullptr;  ///< Set for a snapshot. Use only copies.
};

namespace kiln::client {

/// See Source::file_or_library.
bool names_a_file(std::string_view what);

}  // namespace kiln::client
