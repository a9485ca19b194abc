#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/text.hpp"
#include "proto/wire/decoder.hpp"

namespace kiln::proto {

inline std::string hex(std::string_view bytes) {
  return to_hex({reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
}

inline std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (; !digits.empty(); digits.remove_prefix(2))
    bytes += static_cast<char>(std::stoi(std::string(digits.substr(0, 2)), nullptr, 16));
  return bytes;
}

inline Message decode(std::string_view frame, Decoder& decoder) {
  return decoder.message(std::string(frame.substr(4)));
}

}  // namespace kiln::proto
