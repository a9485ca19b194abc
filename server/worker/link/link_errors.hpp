#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "server/worker/tools/nvjitlink.hpp"

/// Says why inputs do not link, with C++ names and the user's files. nvJitLink gives symbols and
/// its own names for files, and lets some of these faults pass.
namespace kiln::server {

using LinkInputs = std::span<const NvJitLink::Input>;

/// Why the nvJitLink of `version` cannot link the input for `capability`, as far as its bytes show;
/// else empty.
std::string fault_of(const NvJitLink::Input& input, int capability, int version);

/// The same for the machine code that `cubin` has taken from the containers among its `inputs`.
std::string fault_of_linked(std::string_view cubin, LinkInputs inputs, int version);

/// For an input that the nvJitLink of `version` did not take.
std::string explain_refusal(const NvJitLink::Input& input, std::string_view log,
                            std::string_view target, int version);

/// The symbols that nvJitLink's log calls undefined, or defined twice.
std::set<std::string> undefined_in(std::string_view log);
std::set<std::string> defined_twice_in(std::string_view log);

/// `tables` has the symbols of each input, as far as they could be read. These give one sentence
/// for each of the `symbols`, and the second also for any other that two tables define.
std::vector<std::string> explain_undefined(const std::set<std::string>& symbols, LinkInputs inputs,
                                           std::span<const Symbols> tables);
std::vector<std::string> explain_defined_twice(std::set<std::string> symbols, LinkInputs inputs,
                                               std::span<const Symbols> tables);

/// One sentence for each symbol whose declaration and definition differ, by the log or the tables.
std::vector<std::string> explain_mismatched(std::string_view log, LinkInputs inputs,
                                            std::span<const Symbols> tables);

}  // namespace kiln::server
