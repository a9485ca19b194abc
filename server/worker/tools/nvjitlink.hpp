#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "proto/worker/orders_generated.h"
#include "server/worker/image/objects.hpp"

namespace kiln::server {

/// One nvJitLink library, opened at run time and never closed.
class NvJitLink {
 public:
  struct Input {
    std::string name;
    std::string_view bytes;  ///< A NUL follows them.
    ObjectKind kind = ObjectKind::unknown;
  };

  /// Throws Error if the file cannot be loaded.
  explicit NvJitLink(const std::string& library);

  /// 13000 for 13.0. 0 before 12.3, which cannot tell.
  [[nodiscard]] int version() const;
  [[nodiscard]] void* library() const { return library_; }

  /// Gives a cubin, or PTX if the options have `-ptx`. It stops at the first input that is refused.
  [[nodiscard]] orders::LinkedT link(std::span<const Input> inputs,
                                     std::span<const std::string> options) const;

 private:
  struct Handle;

  struct Getter {
    int (*size)(Handle*, std::size_t*) = nullptr;
    int (*bytes)(Handle*, char*) = nullptr;

    std::string operator()(Handle* handle) const;
  };

  void* library_;
  int (*create_)(Handle**, std::uint32_t, const char* const*) = nullptr;
  int (*add_)(Handle*, int, const void*, std::size_t, const char*) = nullptr;
  int (*complete_)(Handle*) = nullptr;
  Getter cubin_;
  Getter ptx_;
  Getter errors_;
  Getter remarks_;
};

}  // namespace kiln::server
