#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <kiln/facts.hpp>

#include "proto/values/compiler.hpp"
#include "proto/wire/tuning.hpp"

namespace kiln::server {

/// One way to build a library kernel.
struct Variant {
  std::string name;                ///< Empty if the kernel lists no variants.
  std::vector<std::string> needs;  ///< The manifest's `requires`.
  std::string source;              ///< Relative to the library.
  std::string entry;               ///< A name expression; empty for every kernel in the source.
  std::vector<std::string> flags;
  LaunchDefaults launch;
  std::string source_position = {};  ///< "kiln.yaml:7: kernels.k.source: ", to start a message.
  proto::Compiler compiler = proto::Compiler::automatic;
  std::vector<std::string> link = {};  ///< Relative to the library.
};

struct Parameter {
  std::string name;
  std::string fallback;             ///< The manifest's `default`.
  std::vector<std::string> values;  ///< Those worth compiling ahead of time.
};

/// What one name in a library stands for.
struct Recipe {
  std::string description;
  std::vector<Parameter> parameters;
  std::vector<Variant> variants;                   ///< In order of preference; at least one.
  std::shared_ptr<const proto::Space> space = {};  ///< The manifest's `tune`, if it has one.

  /// For a plain `name`.cu.
  static Recipe plain(const std::string& name);
};

/// A library's kiln.yaml. docs/guides/libraries.md describes the format.
struct Manifest {
  std::string name;
  std::map<std::string, Recipe> recipes;

  /// Throws Error with `path`, the line and the key at fault.
  static Manifest parse(const std::string& text, const std::string& path);
};

/// Whether `name` can name a library, a kernel or a variant: letters of any script, digits, `_`,
/// `-` and inner dots.
bool is_plain_name(std::string_view name);

}  // namespace kiln::server
