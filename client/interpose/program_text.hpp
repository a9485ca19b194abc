#pragma once

#include <string>
#include <vector>

#include "proto/source/source_set.hpp"

namespace kiln::interpose {

/// What a program has given nvrtcCreateProgram and nvrtcAddNameExpression.
struct ProgramText {
  proto::ContentsPtr source;
  std::string name;
  std::vector<proto::ContentsPtr> headers = {};
  std::vector<std::string> header_names = {};
  std::vector<std::string> expressions = {};
};

}  // namespace kiln::interpose
