#include "proto/worker/shared_names.hpp"

#include <algorithm>
#include <cctype>

#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln::proto {
namespace {

// "_4_k_cu_" for "k.cu".
std::string in_a_symbol(std::string_view file) {
  std::string word(file);
  std::ranges::replace_if(word, [](unsigned char each) { return std::isalnum(each) == 0; }, '_');
  return concat('_', file.size(), '_', word, '_');
}

// Whether the path that ends with the bytes from `start` to `end` is a place in a message.
bool is_a_place(std::string_view log, std::size_t start, std::size_t end) {
  const std::string_view before = log.substr(0, log.substr(0, start).find_last_of(" \"\n") + 1);
  if (before.empty() || before.ends_with('\n')) return log.substr(end).starts_with('(');
  constexpr std::string_view of = " of ";
  return before.ends_with("in the compilation of \"") ||
         (before.ends_with(of) && before.size() > of.size() &&
          std::isdigit(static_cast<unsigned char>(before[before.size() - of.size() - 1])) != 0);
}

}  // namespace

std::string shared_name_for(std::string_view name) {
  constexpr std::string_view letters = "Zq7kilnWx";
  const std::string_view file = file_name_of(name);
  std::string shared(name);
  for (std::size_t i = 0; i < std::min(file.rfind('.'), file.size()); ++i)
    shared[name.size() - file.size() + i] = letters[i % letters.size()];
  return shared;
}

// No offset in a cubin moves, since the names are equally long.
bool restore_own_name(NvrtcResult& result, std::string_view own) {
  constexpr std::string_view lead = "_00000000";
  const std::string_view file = file_name_of(own);
  const std::string shared = shared_name_for(file);
  const std::string mark = in_a_symbol(shared);
  std::string& log = result.outputs.at(0);
  for (std::size_t at = log.find(shared); at != std::string::npos; at = log.find(shared, at + 1)) {
    if (!is_a_place(log, at, at + shared.size())) return false;
    log.replace(at, shared.size(), file);
  }
  for (std::vector<std::string>* texts : {&result.outputs, &result.symbols}) {
    for (std::string& text : *texts) {
      replace_all(text, concat(lead, mark), concat(lead, in_a_symbol(file)));
      if (text.find(mark) != std::string::npos) return false;
    }
  }
  return true;
}

}  // namespace kiln::proto
