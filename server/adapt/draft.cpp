#include "server/adapt/draft.hpp"

#include <algorithm>

namespace kiln::server {
namespace {

std::vector<DraftFile> read_files(const Job& job, MacroBodies& macros) {
  std::vector<DraftFile> files;
  for (const auto& [path, entry] : job.sources.entries) {
    if (entry.contents) files.emplace_back(path, entry.contents->text(), macros);
  }
  return files;
}

MacroBodies macros_in_options(const Job& job) {
  MacroBodies macros;
  constexpr std::string_view define = "--define-macro=";
  for (const std::string& option : job.options) {
    if (option.starts_with(define)) plain_tokens("#define " + option.substr(define.size()), macros);
  }
  return macros;
}

}  // namespace

DraftFile::DraftFile(std::string name, std::string text, MacroBodies& macros)
    : path(std::move(name)),
      plain(plain_tokens(text, macros)),
      original_(text),
      text_(std::move(text)) {}

void DraftFile::add_error(const proto::Diagnostic& error) {
  has_errors_ = true;
  const auto on_its_line = [&](const std::vector<PlainToken>& list) {
    return std::ranges::equal_range(list, error.line, {}, &PlainToken::line);
  };
  const auto own = on_its_line(plain.tokens);
  auto first = own.begin();
  auto last = own.end();
  if (own.empty()) {
    // In a branch that the parser left out, it counts for the token before.
    if (on_its_line(plain.left_out).empty() || first == plain.tokens.begin()) return;
    --first;
  } else if (error.column > 0) {
    const std::size_t line_start = original_.rfind('\n', first->offset) + 1;
    last = std::ranges::upper_bound(first + 1, last, line_start + error.column - 1, {},
                                    &PlainToken::offset);
    first = last - 1;
  }
  for (; first != last; ++first) {
    const auto at = static_cast<std::size_t>(first - plain.tokens.begin());
    if (is_refusal(error)) {
      refusals_.insert(at);
    } else {
      errors_.emplace(at, error.text);
    }
  }
}

const std::string* DraftFile::error_in(std::size_t begin, std::size_t end) const {
  const auto found = errors_.lower_bound(begin);
  return found != errors_.end() && found->first < end ? &found->second : nullptr;
}

bool DraftFile::is_refused(std::size_t begin, std::size_t end) const {
  const auto found = refusals_.lower_bound(begin);
  return found != refusals_.end() && *found < end;
}

void DraftFile::blank(const PlainToken& token) {
  for (char& letter : std::span(text_).subspan(token.offset, token.size)) {
    if (letter != '\n') letter = ' ';
  }
  is_changed_ = true;
}

void DraftFile::blank(std::size_t begin, std::size_t end) {
  if (begin >= end) return;
  const std::size_t from = token(begin).offset;
  const std::size_t to = token(end - 1).offset;
  for (const auto* list : {&plain.tokens, &plain.left_out, &plain.loop_pragmas}) {
    auto each = std::ranges::lower_bound(*list, from, {}, &PlainToken::offset);
    for (; each != list->end() && each->offset <= to; ++each) blank(*each);
  }
  insertions_.erase(insertions_.lower_bound(from), insertions_.upper_bound(to));
}

void DraftFile::keep(const PlainToken& token) {
  text_.replace(token.offset, token.size, original_, token.offset, token.size);
}

void DraftFile::insert(const PlainToken& token, std::string_view text) {
  insertions_[token.offset] += text;
  is_changed_ = true;
}

std::string DraftFile::edited() const {
  std::string out;
  std::size_t copied = 0;
  for (const auto& [offset, text] : insertions_) {
    out.append(text_, copied, offset - copied);
    out += text;
    copied = offset;
  }
  return out.append(text_, copied);
}

bool is_refusal(const proto::Diagnostic& error) {
  return error.text.find("JIT mode") != std::string::npos;
}

Draft::Draft(const Job& job, std::span<const proto::Diagnostic> errors)
    : given_macros(macros_in_options(job)),
      macros(given_macros),
      files(read_files(job, macros)),
      words(macros),
      job_(job) {
  for (DraftFile& file : files) file.declarations = declarations_in(file.plain, words);
  for (const proto::Diagnostic& error : errors) {
    const proto::Resolution found = job.sources.resolve(error.file);
    if (found.entry == nullptr || !found.entry->contents) continue;
    std::ranges::lower_bound(files, found.path, {}, &DraftFile::path)->add_error(error);
  }
}

bool Draft::is_changed() const {
  return std::ranges::any_of(files, &DraftFile::is_changed);
}

Job Draft::edited() const {
  proto::SourceEntries::Map entries = job_.sources.entries.map();
  for (const DraftFile& file : files) {
    if (file.is_changed())
      entries[file.path].contents = std::make_shared<const proto::Contents>(file.edited());
  }
  Job job = job_;
  job.sources.entries = proto::SourceEntries(std::move(entries));
  return job;
}

}  // namespace kiln::server
