#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/error.hpp>

/// One target for each parser. libFuzzer drives them in `./dev fuzz`, and mutations_test.cpp in CI.
namespace kiln::fuzz {

using Inputs = std::vector<std::string>;

struct Target {
  const char* name;

  /// Whether the input was accepted. Any exception is a finding.
  bool (*run)(std::string_view input);

  /// Inputs that it accepts.
  Inputs (*seeds)();
};

std::vector<Target> format_targets();
std::vector<Target> source_targets();
std::vector<Target> text_targets();
std::vector<Target> output_targets();

inline std::vector<Target> all_targets() {
  std::vector<Target> all;
  for (const auto& some : {format_targets(), source_targets(), text_targets(), output_targets()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

/// A parser refuses its input with an Error, and with nothing else.
bool accepts(const auto& parse) try {
  parse();
  return true;
} catch (const Error&) {
  return false;
}

/// What comes before the first `mark`, and what comes after it.
inline std::pair<std::string, std::string> halves(std::string_view input, std::string_view mark) {
  const std::size_t at = input.find(mark);
  if (at == std::string_view::npos) return {std::string(input), ""};
  return {std::string(input.substr(0, at)), std::string(input.substr(at + mark.size()))};
}

}  // namespace kiln::fuzz
