#include "server/worker/tools/nvcc_steps.hpp"

#include <algorithm>
#include <utility>

#include <kiln/error.hpp>

#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln::server {
namespace {

// nvcc puts double quotes around what may have a space, and escapes nothing.
Words words_of(std::string_view command) {
  Words words;
  bool quoted = false;
  bool in_word = false;
  for (const char letter : command) {
    const bool was_in_word = std::exchange(in_word, quoted || letter != ' ');
    if (in_word && !was_in_word) words.emplace_back();
    if (letter == '"') quoted = !quoted;
    if (in_word && letter != '"') words.back() += letter;
  }
  return words;
}

bool ends_with_its_output(const Words& command) {
  return command.size() >= 4 && command[command.size() - 2] == "-o";
}

}  // namespace

NvccSteps NvccSteps::parse(std::string_view dry_run) {
  constexpr std::string_view prompt = "#$ ";
  NvccSteps steps;
  std::vector<Words> commands;
  for (std::string& line : split(dry_run, '\n')) {
    if (!line.starts_with(prompt)) continue;
    line.erase(0, prompt.size());
    if (const std::size_t equals = line.find('=');
        equals != std::string::npos && is_identifier(line.substr(0, equals))) {
      steps.environment.push_back(std::move(line));
    } else {
      commands.push_back(words_of(line));
    }
  }
  if (commands.size() != 3 || !std::ranges::all_of(commands, ends_with_its_output) ||
      file_name_of(commands[1][0]) != "cicc" || file_name_of(commands[2][0]) != "ptxas") {
    throw Error(ErrorCode::internal,
                "nvcc's steps are not the host compiler, cicc and ptxas. It printed:\n" +
                    printable(dry_run));
  }
  replace_all(commands[1][0], "$CICC_PATH", steps.variable("CICC_PATH"));
  steps.preprocess = std::move(commands[0]);
  steps.compile = std::move(commands[1]);
  steps.assemble = std::move(commands[2]);
  return steps;
}

std::string NvccSteps::variable(std::string_view name) const {
  const std::string start = concat(name, '=');
  std::string value;
  for (const std::string& setting : environment) {
    if (setting.starts_with(start)) value = setting.substr(start.size());
  }
  return value;
}

}  // namespace kiln::server
