#pragma once

#include <cstdint>
#include <functional>
#include <span>

/// NVRTC dies of a signal when it runs out of stack or memory. A worker turns those deaths into
/// exit statuses, so that the daemon can name the limit.
namespace kiln::server {

/// Call it from near the top of the stack.
void catch_fatal_signals();

/// Gets the address and the registers of a memory fault. If it returns true, the instruction runs
/// again with those registers.
using FaultHandler = std::function<bool(std::uintptr_t, std::span<std::uintptr_t>)>;

/// From now on `handler`, unless it is null, sees each fault before that counts as fatal.
void offer_faults_to(FaultHandler handler);

/// Ends the process at once.
[[noreturn]] void leave(int status);

}  // namespace kiln::server
