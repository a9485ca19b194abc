#pragma once

#include <memory>
#include <string>
#include <utility>

#include "proto/source/source_set.hpp"

namespace kiln::proto {

inline ContentsPtr text(std::string bytes) {
  return std::make_shared<const Contents>(std::move(bytes));
}

}  // namespace kiln::proto
