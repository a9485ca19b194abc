#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include <kiln/facts.hpp>

/// For `kiln run --stats`, each process of the program appends a line to one file for each compile.
namespace kiln::interpose {

/// Names that file.
inline constexpr const char* tally_variable = "KILN_RUN_TALLY";

struct Tally {
  std::uint64_t compiled = 0;  ///< By the daemon, for this program.
  std::uint64_t hits = 0;
  double seconds_saved = 0;
  std::map<std::string, std::uint64_t> passed_through;  ///< By the reason.

  /// Skips a line that it cannot read.
  static Tally read(const std::string& lines);
};

/// These do nothing unless the variable names a file.
void tally_served(Origin origin, std::chrono::microseconds saved);
void tally_passed_through(std::string_view reason);

}  // namespace kiln::interpose
