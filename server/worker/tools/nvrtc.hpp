#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "proto/wire/artifact.hpp"
#include "proto/worker/orders_generated.h"

namespace kiln::server {

/// One NVRTC library, opened at run time and never closed.
class Nvrtc {
 public:
  struct Output {
    orders::OutputsT outputs;
    bool out_of_memory = false;
    bool pch_created = false;
  };

  /// What nvrtcCreateProgram and nvrtcAddNameExpression take.
  struct Input {
    const std::string& source;
    const std::string& name;
    std::span<const std::string> expressions = {};
    std::span<const std::string> headers = {};
    std::span<const std::string> header_names = {};
  };

  struct Answers {
    proto::NvrtcResult result;  ///< All but its locations. The log is the first output.
    bool pch_created = false;
  };

  /// Values of nvrtcResult.
  static constexpr int success = 0;
  static constexpr int out_of_memory = 1;
  static constexpr int invalid_option = 5;
  static constexpr int compilation_failed = 6;

  /// Address space only. The default of 256 MiB is too small for CUTLASS.
  static constexpr std::size_t header_heap_bytes = std::size_t{1} << 30U;

  /// Throws Error if either file cannot be loaded.
  Nvrtc(const std::string& library, const std::string& builtins);

  [[nodiscard]] int version() const;
  [[nodiscard]] void* library() const { return library_; }
  [[nodiscard]] void* builtins() const { return builtins_; }
  [[nodiscard]] std::vector<int> capabilities() const;
  [[nodiscard]] bool precompiles() const { return set_header_heap_ != nullptr; }

  /// Fixes the addresses at which precompiled headers live. Forks made after this can use each
  /// other's headers.
  void reserve_header_heap() const;

  /// Those that `compile` puts before the caller's.
  [[nodiscard]] std::vector<std::string> own_options() const;

  [[nodiscard]] Output compile(const std::string& source, const std::string& name,
                               std::span<const std::string> options,
                               std::span<const std::string> expressions = {}) const;

  /// Compiles with these options alone, and gives every answer that NVRTC then has.
  [[nodiscard]] Answers call(const Input& input, std::span<const std::string> options) const;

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
  int (*set_header_heap_)(std::size_t) = nullptr;
  int (*header_status_)(Program*) = nullptr;
};

}  // namespace kiln::server
