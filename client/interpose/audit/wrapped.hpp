#pragma once

#include <link.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>

/// Between libkiln-audit.so, which wraps each NVRTC that a program loads, and libkiln-run.so,
/// which answers the calls.
namespace kiln::interpose {

/// With an audit library, the loader sizes static thread-local storage before it has seen the
/// program's libraries. Those, such as jemalloc, must then fit in what it is told to hold spare.
inline constexpr const char* spare_storage_tunable = "glibc.rtld.optional_static_tls=";

using Word = std::uintptr_t;

/// NVRTC's functions take only pointers and integers, and none takes so many. A function ignores
/// those beyond its own, so one signature forwards to all of them, known or not.
using Arguments = std::array<Word, 12>;
using Function = Word(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

struct Entry {
  const char* name = nullptr;
  Function* real = nullptr;

  Word operator()(const Arguments& arguments) const { return std::apply(real, arguments); }
};

struct Library {
  link_map* map = nullptr;   ///< It is a dlopen(3) handle too.
  std::uint64_t serial = 0;  ///< Another for each time that any NVRTC is loaded.
  std::array<Entry, 64> entries{};
};

using Answer = Word(const Library&, const Entry&, const Arguments&);
inline constexpr const char* answer_symbol = "kiln_answer_call";

}  // namespace kiln::interpose
