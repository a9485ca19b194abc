#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>

#include <kiln/artifact.hpp>
#include <kiln/kernel.hpp>

namespace kiln {

/// A `__device__`, `__constant__` or `__managed__` variable of one module.
struct Variable {
  void* address = nullptr;  ///< On the device.
  std::size_t size = 0;
  ValueKind kind = ValueKind::other;
};

/// An artifact loaded in a CUDA context, with variables of its own. Copies share it. It is unloaded
/// after the last of them, of its kernels and of the CUDA graphs that launch those.
class KILN_API Module {
 public:
  /// Loads `artifact` in the current context. With none, it makes device 0's primary context
  /// current, as the CUDA runtime does.
  explicit Module(const Artifact& artifact);

  /// By the expression that was asked for, its C++ name or its symbol. With no name, the only one.
  [[nodiscard]] Kernel kernel(std::string_view name = {}) const;

  /// By its C++ name: `demo::table`.
  [[nodiscard]] Variable variable(std::string_view name) const;

  /// Copies to or from the start of a variable. These block, and are ordered on the default stream.
  void write(std::string_view name, const void* bytes, std::size_t size) const;
  void read(std::string_view name, void* bytes, std::size_t size) const;

  /// The same for a whole variable, whose size must be that of `T`. Floating point does not mix
  /// with integers or pointers.
  template <class T>
  void write(std::string_view name, const T& value) const {
    static_assert(std::is_trivially_destructible_v<T>, "A variable is copied bytewise");
    write(name, static_cast<const void*>(std::addressof(value)),
          whole_size(name, detail::argument_of<T>()));
  }

  template <class T>
  [[nodiscard]] T read(std::string_view name) const {
    static_assert(std::is_trivially_destructible_v<T>, "A variable is copied bytewise");
    T value{};
    read(name, static_cast<void*>(std::addressof(value)),
         whole_size(name, detail::argument_of<T>()));
    return value;
  }

  [[nodiscard]] const Artifact& artifact() const { return artifact_; }

 private:
  friend detail::Access;
  struct State;
  Module(std::shared_ptr<State> state, Artifact artifact)
      : state_(std::move(state)), artifact_(std::move(artifact)) {}

  [[nodiscard]] std::size_t whole_size(std::string_view name, detail::Argument type) const;

  std::shared_ptr<State> state_;
  Artifact artifact_;
};

}  // namespace kiln
