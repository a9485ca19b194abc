#include "proto/archive/compression.hpp"

#include <zstd.h>

#include <kiln/error.hpp>

#include "proto/values/limits.hpp"

namespace kiln::proto {

std::string compress(std::string_view plain, int level) {
  std::string frame(ZSTD_compressBound(plain.size()), '\0');
  const std::size_t packed =
      ZSTD_compress(frame.data(), frame.size(), plain.data(), plain.size(), level);
  if (ZSTD_isError(packed) != 0) throw Error(ErrorCode::internal, ZSTD_getErrorName(packed));
  frame.resize(packed);
  return frame;
}

std::string decompress(std::string_view frame) {
  const unsigned long long size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  std::string plain(size <= 2 * limits::frame_bytes ? size : 0, '\0');
  if (plain.size() != size ||
      ZSTD_decompress(plain.data(), plain.size(), frame.data(), frame.size()) != size)
    throw Error(ErrorCode::invalid_argument, "a block does not unpack.");
  return plain;
}

}  // namespace kiln::proto
