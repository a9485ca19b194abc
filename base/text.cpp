#include "base/text.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace kiln {
namespace {

// The length of the well-formed, printable character at the start of `text`, or 0.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return (lead >= 0x20 && lead != 0x7f) || lead == '\n' || lead == '\t' ? 1 : 0;
  if (lead < 0xc2 || lead > 0xf4) return 0;

  std::size_t length = 2;
  char32_t least = 0xa0;  // U+0080 to U+009F are control characters too.
  if (lead >= 0xf0) {
    length = 4;
    least = 0x10000;
  } else if (lead >= 0xe0) {
    length = 3;
    least = 0x800;
  }
  if (text.size() < length) return 0;

  char32_t point = lead & (0x7fU >> length);
  for (const char letter : text.substr(1, length - 1)) {
    const auto byte = static_cast<unsigned char>(letter);
    if ((byte & 0xc0U) != 0x80) return 0;
    point = point << 6U | (byte & 0x3fU);
  }
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  // These break a line, or make a terminal show it in another order.
  const bool rearranges =
      (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
  return point >= least && point <= 0x10ffff && !surrogate && !rearranges ? length : 0;
}

bool same_letter(char a, char b) {
  return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replace = diagonal + (same_letter(letter, b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string out;
  for (const std::string& part : parts) {
    if (&part != parts.data()) out += separator;
    out += part;
  }
  return out;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    if (end > start) pieces.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return pieces;
}

std::string without_spaces(std::string_view text) {
  std::string out(text);
  std::erase(out, ' ');
  return out;
}

std::string to_hex(std::span<const std::uint8_t> bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string out;
  out.reserve(2 * bytes.size());
  for (const std::uint8_t byte : bytes) {
    out += digits[byte >> 4U];
    out += digits[byte & 0xfU];
  }
  return out;
}

std::string printable(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    out += length > 0 ? text.substr(0, length) : "\uFFFD";
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

std::vector<std::string> nearest(std::string_view wanted, std::span<const std::string> candidates) {
  constexpr std::size_t longest_name = 256;  // The distance is quadratic in the length.
  if (wanted.size() > longest_name) return {};

  const std::size_t tolerance = std::max<std::size_t>(2, wanted.size() / 3);
  std::vector<std::pair<std::size_t, std::string>> ranked;
  for (const std::string& candidate : candidates) {
    const std::size_t distance = edit_distance(wanted, candidate);
    const bool is_part = wanted.size() >= 3 && candidate.find(wanted) != std::string::npos;
    if (distance <= tolerance || is_part) ranked.emplace_back(distance, candidate);
  }
  std::ranges::sort(ranked);

  std::vector<std::string> names;
  for (auto& [distance, name] : ranked) {
    if (names.size() < 3 && (names.empty() || names.back() != name)) {
      names.push_back(std::move(name));
    }
  }
  return names;
}

std::string did_you_mean(std::string_view wanted, std::span<const std::string> candidates) {
  const std::vector<std::string> names = nearest(wanted, candidates);
  return names.empty() ? "" : concat(" Did you mean ", join(names, " or "), "?");
}

bool matches_any(std::string_view name, std::string_view patterns) {
  while (!patterns.empty()) {
    const std::string_view pattern = patterns.substr(0, patterns.find(' '));
    patterns.remove_prefix(std::min(patterns.size(), pattern.size() + 1));
    const std::size_t star = pattern.find('*');
    if (star == std::string_view::npos
            ? name == pattern
            : name.size() + 1 >= pattern.size() && name.starts_with(pattern.substr(0, star)) &&
                  name.ends_with(pattern.substr(star + 1)))
      return true;
  }
  return false;
}

void replace_all(std::string& text, std::string_view part, std::string_view replacement) {
  std::string result;
  std::size_t copied = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, copied)) {
    result.append(text, copied, at - copied).append(replacement);
    copied = at + part.size();
  }
  if (copied > 0) text = std::move(result.append(text, copied));
}

bool is_identifier(std::string_view text) {
  const auto is_word_letter = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::all_of(text, is_word_letter);
}

}  // namespace kiln
