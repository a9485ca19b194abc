#include "proto/worker/shared_names.hpp"

#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln::proto {

std::string_view hash_in(std::string_view path) {
  const std::string_view file = file_name_of(path);
  return file.substr(0, file.find_first_not_of("0123456789abcdef"));
}

std::string shared_name_for(const NvrtcCall& call) {
  const std::string_view file = file_name_of(call.name);
  std::string name = call.name.substr(0, call.name.size() - file.size());
  if (!call.name_is_a_hash)
    return concat(name, "kiln-main", file.substr(std::min(file.rfind('.'), file.size())));

  constexpr std::string_view digits = "c0ffee5eed1e55ca11ab1efacade0f0ddba11";
  const std::size_t length = hash_in(file).size();
  for (std::size_t i = 0; i < length; ++i) name += digits[i % digits.size()];
  return concat(name, file.substr(length));
}

}  // namespace kiln::proto
