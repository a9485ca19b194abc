#include "server/worker/link/link_errors.hpp"

#include <kiln/error.hpp>

#include "base/text.hpp"
#include "proto/values/target.hpp"
#include "server/worker/image/elf.hpp"
#include "server/worker/image/machine_code.hpp"
#include "server/worker/image/names.hpp"
#include "server/worker/link/containers.hpp"

namespace kiln::server {
namespace {

// What stands between each of the `starts`, which end in a quote, and the next quote.
std::set<std::string> quoted_after(std::string_view log,
                                   std::initializer_list<std::string_view> starts) {
  std::set<std::string> found;
  for (const std::string_view start : starts) {
    for (std::size_t at = log.find(start); at != std::string_view::npos; at = log.find(start, at)) {
      at += start.size();
      found.emplace(log.substr(at, log.find('\'', at) - at));
    }
  }
  return found;
}

std::vector<std::string> files_with(const std::string& symbol,
                                    std::set<std::string> Symbols::* kind, LinkInputs inputs,
                                    std::span<const Symbols> tables) {
  std::vector<std::string> files;
  for (std::size_t i = 0; i < tables.size(); ++i) {
    if ((tables[i].*kind).contains(symbol)) files.push_back(inputs[i].name);
  }
  return files;
}

// Not every nvJitLink can list a container's symbols, and one that no table has must be among
// those.
std::string unread_among(LinkInputs inputs, std::span<const Symbols> tables) {
  std::vector<std::string> files;
  for (std::size_t i = 0; i < tables.size(); ++i) {
    if (tables[i].defined.empty() && inputs[i].kind >= ObjectKind::fatbin)
      files.push_back(inputs[i].name);
  }
  return join(files, " or ");
}

bool defines(const Symbols& table, const std::string& symbol) {
  return table.defined.contains(symbol) || table.weak.contains(symbol);
}

std::set<std::string> with_several_shapes(std::span<const Symbols> tables) {
  std::map<std::string_view, const SymbolShape*> definitions;
  for (const Symbols& table : tables) {
    for (const auto& [symbol, shape] : table.shapes) {
      if (defines(table, symbol)) definitions[symbol] = &shape;
    }
  }
  std::set<std::string> symbols;
  for (const Symbols& table : tables) {
    for (const auto& [symbol, shape] : table.shapes) {
      const auto found = definitions.find(symbol);
      if (found == definitions.end()) continue;
      const SymbolShape& defined = *found->second;
      if (defines(table, symbol) ? shape != defined : !shape.declares(defined))
        symbols.insert(symbol);
    }
  }
  return symbols;
}

std::string is_too_new(std::string_view name, int version) {
  return concat(name, " is from a newer compiler than nvJitLink ",
                proto::cuda_version_name(version),
                ". Build it with this toolchain, or install a newer one.");
}

// NVIDIA promises nothing for such code, though nvJitLink takes some of it.
bool is_newer(std::string_view cubin, int version) {
  return version != 0 && cuda_version_of(cubin) > version;
}

std::string fault_of_container(const NvJitLink::Input& input) try {
  const ContainedCode code = code_in_container(input.bytes);
  if (code.has_several_fatbins) {
    return concat(input.name,
                  " is a merger of several files, as `ld -r` makes, and nvJitLink would read only "
                  "the first. Link those files, or an archive of them.");
  }
  if (code.has_foreign_member) {
    return concat(input.name,
                  " is not a GNU archive of host object files alone, and nvJitLink would skip a "
                  "part of it. Remove its other members, or link them by themselves.");
  }
  if (!code.is_whole || code.is_relocatable) return {};
  return concat(input.name,
                " is not relocatable, so it cannot be linked. Compile it with nvcc's -rdc=true.");
} catch (const Error&) {
  return concat(input.name, " is damaged. It is shorter than its headers say, or partly blank.");
}

}  // namespace

std::string fault_of_linked(std::string_view cubin, LinkInputs inputs, int version) {
  const std::string containers = unread_among(inputs, std::vector<Symbols>(inputs.size()));
  return !containers.empty() && is_newer(cubin, version) ? is_too_new(containers, version) : "";
}

std::string fault_of(const NvJitLink::Input& input, int capability, int version) try {
  if (input.bytes.starts_with("!<thin>\n"))
    return concat(input.name, " is a thin archive, which only names its members. Link those.");
  if (input.kind == ObjectKind::unknown) {
    return concat(input.name, input.bytes.empty()
                                  ? " is empty."
                                  : " is not PTX, a cubin, LTO-IR, a fatbin, an object file or an "
                                    "archive.");
  }
  if (input.kind >= ObjectKind::fatbin) return fault_of_container(input);
  if (input.kind != ObjectKind::cubin) return {};
  const elf::File file(input.bytes);
  for (const elf::Section& section : file.sections()) {
    if (section.sh_type == SHT_PROGBITS) std::ignore = file.contents(section);
  }
  if (file.linked()) {
    return concat(input.name,
                  " is a whole program, which cannot be linked. Compile it with "
                  "--emit relocatable, or with nvcc's -rdc=true.");
  }
  if (is_newer(input.bytes, version)) return is_too_new(input.name, version);
  const int own = capability_of(input.bytes);
  if (own / 10 == capability / 10 && own <= capability) return {};
  return concat(input.name, " is for sm_", own, ", which is another target.");
} catch (const Error& error) {
  return concat(input.name, " is damaged. ", error.what());
}

std::string explain_refusal(const NvJitLink::Input& input, std::string_view log,
                            std::string_view target, int version) {
  const auto says = [&](std::string_view words) { return log.find(words) != std::string::npos; };
  if (says("arch newer than target") || says("SM version specified by .target") ||
      says("cannot be compiled to future architecture"))
    return concat(input.name, " is for another target than ", target, '.');
  if (says("newer version of nvJitLink") || says("Unsupported .version"))
    return is_too_new(input.name, version);
  if (input.kind == ObjectKind::cubin)
    return concat(input.name, " is for another target than ", target, ", or it is damaged.");
  if (input.kind == ObjectKind::ptx || input.kind == ObjectKind::ltoir)
    return concat(input.name, " was refused by the linker:\n", log);
  return concat(input.name, " has no relocatable code for ", target, " that nvJitLink ",
                proto::cuda_version_name(version),
                " can read. Build it for this target with that toolchain's nvcc and -rdc=true. "
                "If it holds only LTO-IR, link it without -G or --no-lto.");
}

std::set<std::string> undefined_in(std::string_view log) {
  return quoted_after(log, {"Unresolved extern function '", "Undefined reference to '",
                            "Cannot take address of function '"});
}

std::set<std::string> defined_twice_in(std::string_view log) {
  return quoted_after(log, {"Linking globals named '", "Multiple definition of '"});
}

std::vector<std::string> explain_undefined(const std::set<std::string>& symbols, LinkInputs inputs,
                                           std::span<const Symbols> tables) {
  std::vector<std::string> sentences;
  for (const std::string& symbol : symbols) {
    const std::string users = join(files_with(symbol, &Symbols::needed, inputs, tables), " and ");
    std::string& sentence = sentences.emplace_back(
        concat(signature_of(symbol), " is used in ",
               users.empty() ? unread_among(inputs, tables) : users, ", and no input defines it."));
    if (const std::string unread = unread_among(inputs, tables); !users.empty() && !unread.empty())
      sentence += concat(" Check that ", unread, " was built with nvcc's -rdc=true.");
    // Most often, one side lacks `extern "C"` or has other parameters.
    for (std::size_t i = 0; i < tables.size(); ++i) {
      for (const std::string& other : tables[i].defined) {
        if (name_of(other) != name_of(symbol)) continue;
        sentence +=
            concat(' ', inputs[i].name, " defines ", other.starts_with("_Z") ? "" : "extern \"C\" ",
                   signature_of(other), '.');
      }
    }
  }
  return sentences;
}

std::vector<std::string> explain_defined_twice(std::set<std::string> symbols, LinkInputs inputs,
                                               std::span<const Symbols> tables) {
  std::set<std::string_view> seen;
  for (const Symbols& table : tables) {
    for (const std::string& symbol : table.defined) {
      if (!seen.insert(symbol).second) symbols.insert(symbol);
    }
  }
  std::vector<std::string> sentences;
  for (const std::string& symbol : symbols) {
    std::vector<std::string> files = files_with(symbol, &Symbols::defined, inputs, tables);
    if (files.size() < 2) files.push_back(unread_among(inputs, tables));
    sentences.push_back(concat(signature_of(symbol), " is defined more than once: in ",
                               join(files, " and in "), '.'));
  }
  return sentences;
}

std::vector<std::string> explain_mismatched(std::string_view log, LinkInputs inputs,
                                            std::span<const Symbols> tables) {
  std::set<std::string> symbols = quoted_after(log, {"doesn't match for '"});
  symbols.merge(with_several_shapes(tables));
  std::vector<std::string> sentences;
  sentences.reserve(symbols.size());
  for (const std::string& symbol : symbols) {
    std::vector<std::string> users;
    std::vector<std::string> owners;
    for (std::size_t i = 0; i < tables.size(); ++i) {
      if (defines(tables[i], symbol)) {
        owners.push_back(inputs[i].name);
      } else if (tables[i].needed.contains(symbol) || tables[i].shapes.contains(symbol)) {
        users.push_back(inputs[i].name);
      }
    }
    if (users.empty() && owners.size() > 1) {
      users.push_back(owners.front());
      owners.erase(owners.begin());
    }
    const auto either = [](const std::vector<std::string>& files) {
      return files.empty() ? "another input" : join(files, " or ");
    };
    sentences.push_back(concat(signature_of(symbol), " is declared in ", either(users),
                               " with another type or memory space than it has in ", either(owners),
                               '.'));
  }
  return sentences;
}

}  // namespace kiln::server
