#pragma once

#include <cstddef>

/// What preload.cpp and the worker agree on.
namespace kiln::server::preload {

enum class Use : char { read = 'r', status = 's', access = 'a' };

/// The descriptor on which a program asks. It is above any that the worker has open.
inline constexpr int socket = 100;

inline constexpr std::size_t longest_packet = 4097;

/// The name under which every compiler knows the folder that holds the request's trees.
inline constexpr const char* working_folder = "/kiln";

}  // namespace kiln::server::preload
