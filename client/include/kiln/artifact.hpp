#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/facts.hpp>

namespace kiln {

namespace detail {
struct Access;
}

/// Compiled code and the facts about it. The same whether it was compiled or cached, but for
/// `origin`. Immutable, and cheap to copy.
class KILN_API Artifact {
 public:
  /// A cubin or PTX text, ready for `cuModuleLoadData`, or the object that the request's `emit`
  /// asks for. A NUL follows its end.
  [[nodiscard]] std::string_view code() const;
  [[nodiscard]] Format format() const;

  /// `sm_90a`.
  [[nodiscard]] const std::string& target() const;

  /// The compiler's CUDA version: `13.0`.
  [[nodiscard]] const std::string& toolchain() const;

  /// `nvrtc` or `nvcc`. If `auto` turned to nvcc, a note says why.
  [[nodiscard]] const std::string& compiler() const;

  /// The features that the code was allowed to use.
  [[nodiscard]] const std::vector<std::string>& features() const;

  /// SHA-256 of everything that went into the code, in hexadecimal.
  [[nodiscard]] const std::string& key() const;

  /// The variant of a library kernel that was served; empty if it has none.
  [[nodiscard]] const std::string& variant() const;
  [[nodiscard]] const LaunchDefaults& launch_defaults() const;

  [[nodiscard]] Origin origin() const;

  /// The compiler's warnings.
  [[nodiscard]] const std::string& log() const;

  /// What Kiln itself has to say about this compile.
  [[nodiscard]] const std::vector<std::string>& notes() const;

  /// Those that were asked for, each once and in that order; else all of them.
  [[nodiscard]] const std::vector<KernelInfo>& kernels() const;
  [[nodiscard]] const std::vector<VariableInfo>& variables() const;

 private:
  friend detail::Access;
  struct State;
  explicit Artifact(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

}  // namespace kiln
