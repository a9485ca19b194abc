#include "server/scan/survey.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/source/lexer.hpp"
#include "server/scan/stand_ins.hpp"

namespace kiln::server {
namespace {

using proto::Lexer;
using proto::Token;

constexpr std::string_view host_functions =
    "cudaMalloc* cudaMemcpy cudaMemcpyToSymbol cudaMemcpyFromSymbol cudaMemset cudaLaunch*Kernel "
    "cudaLaunchKernelEx* cudaFuncSetAttribute cudaSetDevice cudaDeviceSynchronize PYBIND11_MODULE "
    "TORCH_LIBRARY* TORCH_CHECK";

// `recent` are the last four tokens of code, the latest first.
bool is_launch(const std::array<Token, 4>& recent) {
  return recent[0].is("<") && recent[1].is("<") && recent[2].is("<") && !recent[3].is("operator");
}

std::string host_construct(const std::array<Token, 4>& recent) {
  if (is_launch(recent)) return "launches a kernel";
  if (!recent[0].is("(") || recent[1].kind != Token::Kind::identifier) return {};
  if (recent[1].is("main") && recent[2].is("int")) return "defines main";
  const bool is_qualified = recent[2].is(".") || recent[2].is(":") || recent[2].is(">");
  return !is_qualified && matches_any(recent[1].raw, host_functions)
             ? concat("uses ", recent[1].raw)
             : "";
}

// Follows tokens of code into and out of the functions that are marked for the device alone.
class DeviceBodies {
 public:
  void take(const Token& token) {
    if (token.is("__global__") || token.is("__device__")) for_device_ = true;
    if (token.is("__host__")) for_host_ = true;
    if (token.is("{") && (depth_ > 0 || (for_device_ && !for_host_))) ++depth_;
    if (token.is("}") && depth_ > 0) --depth_;
    if (token.is("{") || token.is("}") || token.is(";")) for_device_ = for_host_ = false;
  }

  [[nodiscard]] bool is_inside() const { return depth_ > 0; }

 private:
  int depth_ = 0;
  bool for_device_ = false;
  bool for_host_ = false;
};

struct PlainCode {
  std::string host_code;
  bool launches_from_device = false;
};

PlainCode look_at_main(const proto::SourceSet& sources) {
  const std::string_view text = sources.main_contents().text();
  Lexer lexer(text);
  std::array<Token, 4> recent{};
  std::set<std::string_view> own_macros;
  DeviceBodies bodies;
  PlainCode found;
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (token.is_directive("define")) own_macros.insert(Lexer(lexer).next().raw);
    if (token.role != Token::Role::code || lexer.depth() > 0 || own_macros.contains(token.raw))
      continue;
    recent = {token, recent[0], recent[1], recent[2]};
    bodies.take(token);
    if (is_launch(recent) && bodies.is_inside()) {
      found.launches_from_device = true;
    } else if (const std::string construct = host_construct(recent); !construct.empty()) {
      const auto line = 1 + std::count(text.data(), token.raw.data(), '\n');
      found.host_code = printable(concat(sources.main, ':', line, ' ', construct));
      break;
    }
  }
  return found;
}

bool includes_any(const proto::SourceSet& sources, bool (*is_wanted)(std::string_view)) {
  return std::ranges::any_of(sources.pre_includes, is_wanted) ||
         std::ranges::any_of(sources.entries, [&](const auto& entry) {
           return entry.second.contents && !is_in_cccl(entry.first) &&
                  std::ranges::any_of(entry.second.contents->includes(), is_wanted,
                                      &proto::Include::name);
         });
}

bool has_clock_macro(std::string_view text) {
  if (!proto::last_chance_of("__TIME", text) && !proto::last_chance_of("__DATE__", text))
    return false;
  Lexer lexer(text);
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (token.kind == Token::Kind::identifier && token.raw.starts_with('_') &&
        (token.is("__TIME__") || token.is("__DATE__") || token.is("__TIMESTAMP__")))
      return true;
  }
  return false;
}

// What is asked of every file of every request. Each text is searched once.
constexpr unsigned clock_mark = 1U;
constexpr unsigned nvrtc_mark = 2U;
constexpr unsigned open_std_mark = 4U;

bool has_mark(const proto::SourceEntry& entry, unsigned mark) {
  const auto marks_of = [](std::string_view text) -> unsigned {
    return (has_clock_macro(text) ? clock_mark : 0U) | (knows_nvrtc(text) ? nvrtc_mark : 0U) |
           (text.find("using namespace std") != std::string_view::npos ? open_std_mark : 0U);
  };
  return entry.contents && (entry.contents->marks(marks_of) & mark) != 0;
}

}  // namespace

bool spells_the_clock(const proto::SourceSet& sources, std::span<const std::string> options,
                      std::span<const std::string> names) {
  const auto in_word = [](const std::string& word) { return has_clock_macro(word); };
  return std::ranges::any_of(
             sources.entries,
             [](const auto& entry) { return has_mark(entry.second, clock_mark); }) ||
         std::ranges::any_of(options, in_word) || std::ranges::any_of(names, in_word);
}

bool knows_nvrtc(std::string_view text) {
  constexpr std::string_view macro = "__CUDACC_RTC";
  if (text.find(macro) == std::string_view::npos) return false;
  Lexer lexer(text);
  bool in_condition = false;
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (token.role == Token::Role::directive)
      in_condition = matches_any(token.raw, "if ifdef ifndef elif");
    if (token.role == Token::Role::operand && in_condition && token.raw.starts_with(macro))
      return true;
  }
  return false;
}

std::vector<std::string> folders_that_know_nvrtc(const proto::SourceSet& sources,
                                                 std::span<const std::string> files) {
  std::vector<std::string> folders;
  for (const std::string& folder : sources.include_dirs) {
    const auto knows_it = [&](const std::string& path) {
      if (!is_within(path, folder)) return false;
      const auto file = sources.entries.find(path);
      return file != sources.entries.end() && has_mark(file->second, nvrtc_mark);
    };
    if (!is_within(sources.main, folder) && std::ranges::any_of(files, knows_it))
      folders.push_back(folder);
  }
  return folders;
}

bool includes_a_standard_header(const proto::SourceSet& sources) {
  return includes_any(sources, is_standard_header);
}

bool includes_cccl(const proto::SourceSet& sources) {
  return includes_any(sources, [](std::string_view header) {
    return matches_any(header, "cccl/* cub/* cuda/* thrust/* cooperative_groups*");
  });
}

bool opens_std(const proto::SourceSet& sources) {
  return std::ranges::any_of(sources.entries, [](const auto& entry) {
    return has_mark(entry.second, open_std_mark) && !is_in_cccl(entry.first);
  });
}

std::string plain_host_code(const proto::SourceSet& sources) {
  return look_at_main(sources).host_code;
}

std::string false_end_of_main(const proto::SourceSet& sources) {
  const std::string_view text = sources.main_contents().text();
  const std::size_t at = text.find('\xff');
  if (at == std::string_view::npos) return {};
  return printable(concat(sources.main, ':', 1 + std::ranges::count(text.substr(0, at), '\n'),
                          " has the byte 0xFF, which is not UTF-8 and ends the file for NVRTC"));
}

bool plainly_launches_from_device(const proto::SourceSet& sources) {
  return look_at_main(sources).launches_from_device;
}

}  // namespace kiln::server
