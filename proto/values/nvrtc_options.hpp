#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace kiln::proto {

/// What Kiln needs to know of the options that a program gives its own NVRTC. The options
/// themselves go to the compiler as they were given.
struct NvrtcOptions {
  /// An option's value, which is the end of one word.
  struct Value {
    std::size_t word = 0;
    std::size_t start = 0;
    std::string text;
  };

  /// The first option that Kiln does not know, or that reads or writes a file that is no header.
  /// If it is set, the rest is incomplete.
  std::optional<std::string> unknown;

  std::vector<Value> include_dirs;
  std::vector<Value> pre_includes;
  std::vector<Value> architectures;
  std::vector<Value> macros;           ///< As -D takes them.
  std::vector<std::size_t> pch_words;  ///< `--pch`, and the options that only tune it.
  bool precompiles = false;
  bool has_debug_information = false;
  bool gives_ir = false;  ///< LTO-IR or OptiX IR.
  bool skips_driver_cache = false;

  static NvrtcOptions read(std::span<const std::string> words);

  /// Whether the code names its files and the working folder.
  [[nodiscard]] bool shows_paths() const { return has_debug_information || gives_ir; }
};

}  // namespace kiln::proto
