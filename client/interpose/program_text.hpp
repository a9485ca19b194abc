#pragma once

#include <string>
#include <vector>

namespace kiln::interpose {

/// What a program has given nvrtcCreateProgram and nvrtcAddNameExpression.
struct ProgramText {
  std::string source;
  std::string name;
  std::vector<std::string> headers = {};
  std::vector<std::string> header_names = {};
  std::vector<std::string> expressions = {};
};

}  // namespace kiln::interpose
