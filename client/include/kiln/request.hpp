#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <kiln/error.hpp>

namespace kiln {

namespace detail {
struct Access;
}

/// What to compile. Cheap to copy.
class KILN_API Source {
 public:
  /// A kernel that the daemon serves: `name`, or `library:name`.
  static Source library(std::string name);

  /// A file. It and its headers are looked at anew by every request. One that ends in `.ptx`,
  /// `.cubin`, `.ltoir`, `.fatbin`, `.o` or `.a` is an object.
  static Source file(std::string path);

  /// As the `kiln` command takes it: a file if it has a slash, ends in `.cu` or `.cuh` or is an
  /// object, and else a library's kernel.
  static Source file_or_library(std::string what);

  /// Source text. `name` is what messages call it.
  static Source text(std::string code, std::string name = "source.cu");

  /// Compiled code to link: PTX, a relocatable cubin, LTO-IR, a fatbin, or a host object or archive
  /// that holds those.
  static Source object(std::string bytes, std::string name = "object");

  /// A copy in which `#include "name"` and `#include <name>` find `code`. These headers are
  /// searched before the request's `include_dirs`.
  [[nodiscard]] Source with_header(std::string name, std::string code) const;

  /// A copy whose file and headers, searched for in `include_dirs` too, are read now and never
  /// again. A client answers a repeated request for it by itself, with no system call. A header
  /// that only a macro names is read when a request first needs it.
  [[nodiscard]] Source snapshot(std::vector<std::string> include_dirs = {}) const;

 private:
  friend detail::Access;
  struct State;
  explicit Source(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

/// One compile. Only `source` is required.
struct Request {
  Source source;

  /// Name expressions, as C++ spells them: `demo::scale`, `gemm<float, 128>`. With none, a library
  /// kernel gives its entry, and any other source all its kernels that are not templates.
  std::vector<std::string> kernels = {};

  /// `sm_90a`, or `compute_75` for PTX. Empty or `native` is the most specific target of the
  /// caller's current device, or if there is none, of the first GPU that the daemon finds under the
  /// caller's CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER.
  std::string target = {};

  std::vector<std::string> include_dirs = {};

  /// `NAME` or `NAME=VALUE`. For a library kernel these also set its parameters.
  std::vector<std::string> defines = {};

  /// nvcc's or NVRTC's flags, one word each: `--use_fast_math`, `-std=c++20`, `-Iinclude`.
  std::vector<std::string> flags = {};

  /// Features to turn off, with those that need them: `clusters`.
  std::vector<std::string> without = {};

  /// Pins a CUDA version: `12.9`, or `12` for the newest of that major version.
  std::string toolchain = {};

  /// Replaces the client's timeout for this call.
  std::optional<std::chrono::milliseconds> timeout = {};

  /// False keeps the compiler's own code, with the unused library variables that make it slow to
  /// load.
  bool prune = true;

  /// True takes the source and the flags in NVRTC's own dialect, with nothing added and no nvcc.
  bool strict = false;

  /// `nvrtc`, `nvcc` or `auto`, which gives NVRTC the device code that it reads as nvcc would, and
  /// nvcc all else. Empty is `auto`, unless a library's manifest names a compiler.
  std::string compiler = {};

  /// Further sources and objects, to link with `source`. Each source is compiled and cached by
  /// itself, with this request's folders, macros and flags.
  std::vector<Source> link = {};

  /// False links machine code, so that no function is inlined into another file's.
  bool lto = true;

  /// `ltoir` or `relocatable` gives an object for a later link, which needs no kernel. Empty or
  /// `code` gives what the driver loads.
  std::string emit = {};

  /// Where its relative paths start. Empty is the process's working folder at the time of the call.
  std::string working_folder = {};
};

}  // namespace kiln
