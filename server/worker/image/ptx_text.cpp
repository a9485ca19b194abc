#include "server/worker/image/ptx_text.hpp"

#include <algorithm>
#include <charconv>

#include <kiln/error.hpp>

namespace kiln::server {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

// A table, because most of a module's text is long mangled names.
constexpr auto word_characters = [] {
  std::array<bool, 256> table{};
  for (std::size_t c = 0; c < table.size(); ++c) {
    table[c] = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
               c == '_' || c == '$';
  }
  return table;
}();

constexpr auto in_ptx_word = [](char c) { return word_characters[static_cast<unsigned char>(c)]; };

// Empty unless `text` starts with one.
std::string_view take_leading_word(std::string_view& text) {
  const std::string_view word(text.begin(), std::ranges::find_if_not(text, in_ptx_word));
  text.remove_prefix(word.size());
  return word;
}

bool take_start(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

// 0 if the next word is no number.
std::size_t take_decimal(std::string_view& text) {
  const std::string_view word = take_ptx_word(text);
  std::size_t number = 0;
  std::from_chars(word.begin(), word.end(), number);
  return number;
}

PtxLocation::Position position_in(std::string_view text) {
  return {take_decimal(text), take_decimal(text), take_decimal(text)};
}

std::string unescaped_file_name(std::string_view text) {
  constexpr std::string_view letters = "btnfr";
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\' || at + 1 == text.size()) {
      plain += text[at];
      continue;
    }
    const std::string_view digits = text.substr(++at, 3);
    unsigned byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 8).ptr == digits.begin() + 3) {
      plain += static_cast<char>(byte);
      at += 2;
    } else {
      const std::size_t letter = letters.find(text[at]);
      plain += letter == std::string_view::npos ? text[at] : "\b\t\n\f\r"[letter];
    }
  }
  return plain;
}

}  // namespace

void malformed_ptx(const std::string& problem) {
  throw Error(ErrorCode::internal, "The compiler's PTX is malformed: " + problem + ".");
}

std::string_view PtxLexer::take() {
  if (done()) malformed_ptx("it ends in the middle of a statement");
  const std::string_view token = token_;
  advance();
  return token;
}

bool PtxLexer::take_if(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

std::uint64_t PtxLexer::take_number() {
  std::string_view digits = take();
  const bool hexadecimal = take_start(digits, "0x") || take_start(digits, "0X");
  std::uint64_t value = 0;
  if (std::from_chars(digits.begin(), digits.end(), value, hexadecimal ? 16 : 10).ec != std::errc{})
    malformed_ptx("a number is missing or too large");
  return value;
}

void PtxLexer::expect(std::string_view token) {
  if (take() != token) malformed_ptx("'" + std::string(token) + "' is missing");
}

void PtxLexer::skip_past(std::string_view token) {
  while (take() != token) continue;
}

void PtxLexer::skip_line() {
  at_ = line_end(at_);
  advance();
}

void PtxLexer::skip_section() {
  for (;;) {
    const std::size_t brace = text_.find('}', at_);
    if (brace == nowhere) malformed_ptx("a section is not closed");
    const std::string_view before = text_.substr(at_, brace - at_);
    if (before.find("//", before.rfind('\n') + 1) == nowhere) {
      at_ = brace + 1;
      return advance();
    }
    at_ = line_end(brace);
  }
}

char PtxLexer::at(std::size_t index) const {
  return index < text_.size() ? text_[index] : '\0';
}

std::size_t PtxLexer::line_end(std::size_t from) const {
  return std::min(text_.find('\n', from), text_.size());
}

std::size_t PtxLexer::token_end(std::size_t start) const {
  const char first = text_[start];
  std::size_t end = start + 1;
  if (first == '"') {
    end = text_.find('"', end);
    if (end == nowhere) malformed_ptx("a string is not closed");
    return end + 1;
  }
  if (first != '.' && first != '%' && !in_ptx_word(first)) return end;
  for (;;) {
    while (in_ptx_word(at(end)) || at(end) == '%') ++end;
    if (at(end) == ':' && at(end + 1) == ':') {
      end += 2;
    } else if (at(end) == '.' && first != '.') {
      ++end;
    } else {
      return end;
    }
  }
}

void PtxLexer::skip_blanks() {
  while (at_ < text_.size()) {
    // This takes in the NUL that ends NVRTC's text.
    if (static_cast<unsigned char>(text_[at_]) <= ' ') {
      ++at_;
    } else if (text_[at_] == '/' && at(at_ + 1) == '/') {
      at_ = line_end(at_);
    } else if (text_[at_] == '/' && at(at_ + 1) == '*') {
      const std::size_t close = text_.find("*/", at_ + 2);
      if (close == nowhere) malformed_ptx("a comment is not closed");
      at_ = close + 2;
    } else {
      return;
    }
  }
}

void PtxLexer::advance() {
  skip_blanks();
  const std::size_t start = at_;
  if (start < text_.size()) at_ = token_end(start);
  token_ = text_.substr(start, at_ - start);
}

bool is_ptx_identifier(std::string_view token) {
  const char first = token.empty() ? '\0' : token.front();
  return first == '%' || (in_ptx_word(first) && (first < '0' || first > '9'));
}

std::vector<std::string_view> ptx_lines(std::string_view ptx) {
  std::vector<std::string_view> lines;
  while (!ptx.empty()) {
    const std::size_t end = ptx.find('\n');
    ptx.remove_prefix(lines.emplace_back(ptx.substr(0, end == nowhere ? end : end + 1)).size());
  }
  return lines;
}

std::string_view take_ptx_word(std::string_view& text) {
  text = {std::ranges::find_if(text, in_ptx_word), text.end()};
  return take_leading_word(text);
}

std::optional<PtxGlobal> PtxGlobal::in(std::string_view line) {
  PtxGlobal global;
  global.is_visible = take_start(line, ".visible ");
  take_start(line, ".weak ");
  if (!take_start(line, ".global .align ") || take_leading_word(line).empty() ||
      !take_start(line, " .") || take_leading_word(line).empty() || !take_start(line, " ")) {
    return std::nullopt;
  }
  global.symbol = take_leading_word(line);
  if (global.symbol.empty() ||
      (take_start(line, "[") && (take_leading_word(line).empty() || !take_start(line, "]"))))
    return std::nullopt;
  if (line == ";\n") return global;

  // A comma outside the braces would start a second variable, and a slash a comment.
  const bool is_list = take_start(line, " = {");
  if (!is_list && !take_start(line, " = ")) return std::nullopt;
  const auto* const end = std::ranges::find_if(line, [&](char c) {
    return c == ';' || c == '{' || c == '}' || c == '/' || (c == ',' && !is_list);
  });
  if (std::string_view(end, line.end()) != (is_list ? "};\n" : ";\n")) return std::nullopt;
  global.initialiser = {line.begin(), end};
  return global;
}

std::optional<PtxLocation> PtxLocation::in(std::string_view line) {
  if (!take_start(line, "\t.loc\t")) return std::nullopt;
  constexpr std::string_view inlined = "inlined_at";
  PtxLocation location{.position = position_in(line), .inlined_at = {}};
  if (const std::size_t outer = line.find(inlined); outer != nowhere)
    location.inlined_at = position_in(line.substr(outer + inlined.size()));
  return location;
}

PtxFiles::PtxFiles(std::string_view ptx) {
  for (std::string_view line : ptx_lines(ptx)) {
    if (!take_start(line, "\t.file\t")) continue;
    const std::size_t number = take_decimal(line);
    const std::size_t start = line.find('"') + 1;
    names[number] = unescaped_file_name(line.substr(start, line.rfind('"') - start));
    has_escapes = has_escapes || line.find('\\') != nowhere;
  }
}

}  // namespace kiln::server
