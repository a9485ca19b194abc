#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

/// Marks what libkiln exports. Everything else in it is hidden.
#define KILN_API __attribute__((visibility("default")))

namespace kiln {

/// Why a call failed. The numbers travel on the wire; later releases may add more.
enum class ErrorCode : std::uint8_t {
  internal = 0,            ///< A fault in Kiln or in the machine under it.
  invalid_argument = 1,    ///< A malformed request, such as a refused compiler flag.
  not_found = 2,           ///< No such file, library kernel, kernel in a module or variable.
  compile_failed = 3,      ///< The compiler rejected the source, or the source held no kernel.
  unsupported_target = 4,  ///< The toolchains, the variants or the device cannot meet the target.
  no_device = 5,           ///< The call needs a GPU, and there is none.
  limit_exceeded = 6,      ///< A compile ran out of time or memory, or a request is too large.
  worker_crashed = 7,      ///< The compiler died on this request.
  no_daemon = 8,           ///< No usable daemon answered.
  deadline_exceeded = 9,   ///< The caller's own timeout passed.
  protocol = 10,           ///< The other side sent something that this side cannot read.
  invalid_launch = 11,     ///< A launch was refused before it reached the driver.
  driver = 12,             ///< The CUDA driver reported an error.
  forked = 13,  ///< A module or kernel was used in a child of the process that loaded it.
  permission_denied = 14,  ///< The daemon does not serve this user, or keeps this for its owner.
  overloaded = 15,  ///< The daemon has too many connections or waiting compiles. Ask again later.
};

/// The enumerator's own spelling, such as "compile_failed".
KILN_API const char* to_string(ErrorCode code) noexcept;

/// Every failure that Kiln reports. `what()` is complete: it holds the compiler's log, if any.
class KILN_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message, std::string log = {})
      : std::runtime_error(log.empty() ? message : message + '\n' + log),
        code_(code),
        log_(std::make_shared<const std::string>(std::move(log))) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

  /// The compiler's output alone; empty if the compiler did not run or said nothing.
  [[nodiscard]] const std::string& log() const noexcept { return *log_; }

 private:
  ErrorCode code_;
  std::shared_ptr<const std::string> log_;  // Shared, so that copying an Error cannot throw.
};

}  // namespace kiln
