#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "proto/wire/artifact.hpp"
#include "proto/worker/orders_generated.h"

namespace kiln::server {

/// One NVRTC library, opened at run time and never closed.
class Nvrtc {
 public:
  /// What nvrtcCreateProgram and nvrtcAddNameExpression take.
  struct Input {
    std::string source;
    std::string name;
    std::span<const std::string> expressions = {};
    std::span<const std::string> headers = {};
    std::span<const std::string> header_names = {};

    /// If set, it gets the program before the compile, and the program is never destroyed.
    std::function<void(void*)> takes_over = {};
  };

  /// Values of nvrtcResult.
  static constexpr int success = 0;
  static constexpr int out_of_memory = 1;
  static constexpr int invalid_option = 5;
  static constexpr int compilation_failed = 6;

  /// Throws Error if either file cannot be loaded.
  Nvrtc(const std::string& library, const std::string& builtins);

  [[nodiscard]] int version() const;
  [[nodiscard]] void* library() const { return library_; }
  [[nodiscard]] void* builtins() const { return builtins_; }
  [[nodiscard]] std::vector<int> capabilities() const;

  /// Those that make a compile independent of the process and the machine.
  [[nodiscard]] std::vector<std::string> own_options() const;

  /// Compiles, and gives every answer that NVRTC then has. The log is the first output.
  [[nodiscard]] proto::NvrtcResult call(const Input& input,
                                        std::span<const std::string> options) const;

  /// What a task needs of those. Throws Error if the compile failed for no reason that it gives.
  [[nodiscard]] orders::OutputsT outputs_of(proto::NvrtcResult result) const;

 private:
  struct Program;
  using GetSize = int(Program*, std::size_t*);
  using GetBytes = int(Program*, char*);

  struct Getter {
    std::string name;
    GetSize* size = nullptr;
    GetBytes* bytes = nullptr;
  };

  void* builtins_;  // NVRTC opens these by bare name, which finds them only if they are loaded.
  void* library_;
  int (*version_)(int*, int*) = nullptr;
  int (*count_architectures_)(int*) = nullptr;
  int (*list_architectures_)(int*) = nullptr;
  int (*create_)(Program**, const char*, const char*, int, const char* const*,
                 const char* const*) = nullptr;
  int (*destroy_)(Program**) = nullptr;
  int (*add_expression_)(Program*, const char*) = nullptr;
  int (*lowered_name_)(Program*, const char*, const char**) = nullptr;
  int (*compile_)(Program*, int, const char* const*) = nullptr;
  const char* (*describe_result_)(int) = nullptr;
  std::vector<Getter> getters_;
};

}  // namespace kiln::server
