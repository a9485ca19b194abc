// Answers the calls that libkiln-audit.so brings.
//
// A program's handle is always NVRTC's own, and NVRTC gets every call but the compile and the
// questions about its result. Before any other call on a program that Kiln has served, NVRTC
// compiles it after all. So NVRTC is never asked about a program in a state that the caller has not
// made.

#include <pthread.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "base/c_strings.hpp"
#include "base/text.hpp"
#include "client/interpose/served_compile.hpp"
#include "client/interpose/tally/tally.hpp"

namespace kiln::interpose {
namespace {

template <class T>
T* pointer(Word word) {
  return reinterpret_cast<T*>(word);  // NOLINT(performance-no-int-to-ptr)
}

// Only half of the register is set for an `int`.
int integer(Word word) {
  return static_cast<int>(word);
}

struct Program {
  ProgramText text;
  std::string why_not_served = {};
  std::optional<ServedCompile> served = {};  // It stays, since the caller may point at its symbols.
  bool nvrtc_is_behind = false;  // Kiln has served its compile, and NVRTC has not run that.
  bool answers = false;          // Its last compile is the one that Kiln served.
};

// NVRTC lets one thread at a time use a program, so only the table needs a lock.
class Programs {
 public:
  using Key = std::pair<std::uint64_t, Word>;  // The library's serial, and the handle.

  // Never destroyed, since a program can compile while it exits.
  static Programs& all() {
    static Programs& programs = *new Programs();
    return programs;
  }

  void add(const Key& key, Program program) {
    const std::scoped_lock lock(mutex_);
    programs_.insert_or_assign(key, std::move(program));
  }

  void remove(const Key& key) {
    const std::scoped_lock lock(mutex_);
    programs_.erase(key);
  }

  Program* find(const Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = programs_.find(key);
    return found != programs_.end() ? &found->second : nullptr;
  }

 private:
  // A forked child keeps its parent's programs.
  Programs() {
    const auto unlock = [] { all().mutex_.unlock(); };
    ::pthread_atfork([] { all().mutex_.lock(); }, unlock, unlock);
  }

  std::mutex mutex_;
  std::map<Key, Program> programs_;
};

Word create(const Library& library, const Entry& entry, const Arguments& arguments) {
  const Word status = entry(arguments);
  if (integer(status) != 0) return status;
  try {
    const char* name = pointer<const char>(arguments[2]);
    ProgramText text{.source = pointer<const char>(arguments[1]),
                     .name = name != nullptr && *name != '\0' ? name : "default_program"};
    for (int i = 0; i < integer(arguments[3]); ++i) {
      const char* header = pointer<const char*>(arguments[4])[i];
      const char* header_name = pointer<const char*>(arguments[5])[i];
      if (header == nullptr || header_name == nullptr) return status;
      text.headers.emplace_back(header);
      text.header_names.emplace_back(header_name);
    }
    Programs::all().add({library.serial, *pointer<Word>(arguments[0])}, {.text = std::move(text)});
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is NVRTC's alone, then.
  }
  return status;
}

void let_nvrtc_catch_up(const Library& library, Word handle, Program& program) {
  if (!std::exchange(program.nvrtc_is_behind, false)) return;
  const std::vector<std::string>& options = program.served.value().options;
  const auto* const compile = std::ranges::find_if(library.entries, [](const Entry& entry) {
    return entry.name != nullptr && std::string_view(entry.name) == "nvrtcCompileProgram";
  });
  (*compile)({handle, options.size(), reinterpret_cast<Word>(c_strings(options).data())});
}

// Nothing if NVRTC is to compile.
std::optional<int> compile(const Library& library, Program& program, const Arguments& arguments) {
  program.answers = false;
  try {
    const std::string reason =
        std::exchange(program.why_not_served, "The program is compiled again.");
    if (!reason.empty()) throw Error(ErrorCode::invalid_argument, reason);
    const int count = integer(arguments[1]);
    const auto* const words = pointer<const char*>(arguments[2]);
    if (count < 0 || (count > 0 && words == nullptr) ||
        std::count(words, words + count, nullptr) > 0)
      throw Error(ErrorCode::invalid_argument, "Its options are not valid.");
    const int status =
        program.served.emplace(serve_compile(library, program.text, {words, words + count}))
            .result.status;
    program.answers = program.nvrtc_is_behind = true;
    return status;
  } catch (const std::exception& error) {
    tally_passed_through(error.what());
    return std::nullopt;
  }
}

// Nothing if it is no question that the served result answers.
std::optional<int> answer(const Program& program, std::string_view name,
                          const Arguments& arguments) {
  const proto::NvrtcResult& result = program.served.value().result;
  if (arguments[1] == 0) return std::nullopt;
  if (name == "nvrtcGetLoweredName") {
    const std::vector<std::string>& expressions = program.text.expressions;
    const auto found =
        std::ranges::find(expressions, std::string_view(pointer<const char>(arguments[1])));
    if (found == expressions.end() || arguments[2] == 0) return std::nullopt;
    const auto index = static_cast<std::size_t>(found - expressions.begin());
    constexpr int not_compiled = 9;
    const int status = result.symbol_statuses[index];
    if (status != 0 && status != not_compiled) return std::nullopt;
    *pointer<const char*>(arguments[2]) = status == 0 ? result.symbols[index].c_str() : nullptr;
    return status;
  }
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    const std::string getter = "nvrtcGet" + result.output_names[i];
    if (name == getter) {
      result.outputs[i].copy(pointer<char>(arguments[1]), std::string::npos);
      return 0;
    }
    if (name == getter + "Size") {
      *pointer<std::size_t>(arguments[1]) = result.outputs[i].size();
      return 0;
    }
  }
  return std::nullopt;
}

Word call_on(const Library& library, const Entry& entry, const Arguments& arguments,
             Program& program) {
  const std::string_view name = entry.name;
  const bool is_compile = name == "nvrtcCompileProgram";
  std::optional<int> status;
  if (is_compile) {
    status = compile(library, program, arguments);
  } else if (program.answers) {
    status = answer(program, name, arguments);
  }
  if (status) return static_cast<Word>(*status);

  // No precompiled header was made for the caller, just as for a program that is not compiled.
  if (!name.starts_with("nvrtcGetPCH")) let_nvrtc_catch_up(library, arguments[0], program);
  const Word real = entry(arguments);
  if (!program.why_not_served.empty() || name.starts_with("nvrtcGet")) return real;
  if (name != "nvrtcAddNameExpression") {
    program.why_not_served = concat("The program calls ", name, '.');
  } else if (integer(real) == 0) {
    program.text.expressions.emplace_back(pointer<const char>(arguments[1]));
  }
  return real;
}

}  // namespace
}  // namespace kiln::interpose

// NOLINTNEXTLINE(misc-use-internal-linkage)
extern "C" [[gnu::visibility("default")]] kiln::interpose::Word kiln_answer_call(
    const kiln::interpose::Library& library, const kiln::interpose::Entry& entry,
    const kiln::interpose::Arguments& arguments) {
  using namespace kiln::interpose;
  const std::string_view name = entry.name;
  if (name == "nvrtcCreateProgram") return create(library, entry, arguments);
  if (name == "nvrtcDestroyProgram") {
    if (arguments[0] != 0) Programs::all().remove({library.serial, *pointer<Word>(arguments[0])});
  } else if (Program* program = Programs::all().find({library.serial, arguments[0]})) {
    return call_on(library, entry, arguments, *program);
  } else if (name == "nvrtcCompileProgram") {
    tally_passed_through("The program was made through a private entry of NVRTC, as cuDNN's are.");
  }
  return entry(arguments);
}
