#include <kiln/error.hpp>
#include <kiln/facts.hpp>

namespace kiln {

const char* to_string(ErrorCode code) noexcept {
  switch (code) {
    case ErrorCode::internal: return "internal";
    case ErrorCode::invalid_argument: return "invalid_argument";
    case ErrorCode::not_found: return "not_found";
    case ErrorCode::compile_failed: return "compile_failed";
    case ErrorCode::unsupported_target: return "unsupported_target";
    case ErrorCode::no_device: return "no_device";
    case ErrorCode::limit_exceeded: return "limit_exceeded";
    case ErrorCode::worker_crashed: return "worker_crashed";
    case ErrorCode::no_daemon: return "no_daemon";
    case ErrorCode::deadline_exceeded: return "deadline_exceeded";
    case ErrorCode::protocol: return "protocol";
    case ErrorCode::invalid_launch: return "invalid_launch";
    case ErrorCode::driver: return "driver";
    case ErrorCode::forked: return "forked";
    case ErrorCode::permission_denied: return "permission_denied";
    case ErrorCode::overloaded: return "overloaded";
  }
  return "unknown";
}

const char* to_string(Format format) noexcept {
  switch (format) {
    case Format::cubin: return "cubin";
    case Format::ptx: return "ptx";
    case Format::ltoir: return "ltoir";
    case Format::relocatable: return "relocatable";
  }
  return "unknown";
}

const char* to_string(Origin origin) noexcept {
  switch (origin) {
    case Origin::compiled: return "compiled";
    case Origin::joined: return "joined";
    case Origin::memory: return "memory";
    case Origin::disk: return "disk";
    case Origin::bundle: return "bundle";
    case Origin::shared: return "shared";
  }
  return "unknown";
}

}  // namespace kiln
