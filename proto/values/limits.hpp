#pragma once

#include <cstddef>

/// Bounds on what one request may hold. docs/internals/protocol.md lists them for users.
namespace kiln::proto::limits {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20U;

inline constexpr std::size_t frame_bytes = 256 * mebibyte;
inline constexpr std::size_t request_frame_bytes = 96 * mebibyte;
inline constexpr std::size_t source_bytes = 64 * mebibyte;  ///< All of a request's files together.
inline constexpr std::size_t source_entries = 20'000;       ///< Its files, folders and links.
inline constexpr std::size_t path_bytes = 2048;
inline constexpr std::size_t source_roots =
    1024;  ///< Its include folders, pre-includes, aliases and places.
inline constexpr int include_depth = 200;  ///< As in gcc, and so in nvcc.

/// Its name expressions, macros, flags and the like, and their bytes together.
inline constexpr std::size_t words = 4096;
inline constexpr std::size_t word_bytes = mebibyte;

inline constexpr std::size_t linked_inputs = 256;  ///< The sources and objects in its `link`.

/// The source files of one recorded kernel's variants, with those that they link.
inline constexpr std::size_t carried_sources = 16 + linked_inputs;

/// How often a request is sent again with headers that only the compiler could find.
inline constexpr int discovery_rounds = 256;

}  // namespace kiln::proto::limits
