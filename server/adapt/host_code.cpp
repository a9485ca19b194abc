#include "server/adapt/host_code.hpp"

#include <algorithm>
#include <charconv>
#include <span>

#include "proto/diagnostics.hpp"
#include "proto/text.hpp"
#include "server/adapt/declarations.hpp"

namespace kiln::server {
namespace {

using Kind = Declaration::Kind;
using Tokens = std::span<const PlainToken>;

constexpr std::string_view default_device = "--device-as-default-execution-space";

// This runs in the daemon, outside the limits of a compile, so its work is bounded by these.
constexpr std::size_t most_text_bytes = std::size_t{8} << 20U;
constexpr std::size_t most_namesakes = 1024;

bool says(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

struct File {
  std::string path;
  std::string text;
  PlainTokens plain;
  std::vector<Declaration> declarations = {};
  std::set<std::size_t> refused_lines = {};             ///< Where NVRTC saw a host declaration.
  std::multimap<std::size_t, std::string> errors = {};  ///< The others, by line.
  std::map<std::size_t, std::string> insertions = {};   ///< By offset.
  bool changed = false;

  [[nodiscard]] Tokens tokens(std::size_t begin, std::size_t end) const {
    return Tokens(plain.tokens).subspan(begin, end - begin);
  }

  /// The first error on its lines. One that quotes only names from a neighbour does not count.
  [[nodiscard]] const std::string* error_in(const Declaration& one) const {
    const Tokens own = tokens(one.begin, one.end);
    const bool shares_a_line =
        (one.begin > 0 && plain.tokens[one.begin - 1].line == own.front().line) ||
        (one.end < plain.tokens.size() && plain.tokens[one.end].line == own.back().line);
    const auto is_own = [&](const std::string& name) {
      return std::ranges::find(own, name, &PlainToken::text) != own.end();
    };
    for (auto error = errors.lower_bound(own.front().line);
         error != errors.end() && error->first <= own.back().line; ++error) {
      const std::vector<std::string> quoted = proto::quoted_in(error->second);
      if (!shares_a_line || quoted.empty() || std::ranges::any_of(quoted, is_own))
        return &error->second;
    }
    return nullptr;
  }

  void blank(const PlainToken& token) {
    for (char& letter : std::span(text).subspan(token.offset, token.size)) {
      if (letter != '\n') letter = ' ';
    }
    changed = true;
  }

  void blank(std::size_t begin, std::size_t end) {
    const std::size_t from = plain.tokens[begin].offset;
    const std::size_t to = plain.tokens[end - 1].offset;
    for (const auto* list : {&plain.tokens, &plain.left_out, &plain.loop_pragmas}) {
      auto token = std::ranges::lower_bound(*list, from, {}, &PlainToken::offset);
      for (; token != list->end() && token->offset <= to; ++token) blank(*token);
    }
  }
};

/// The log names a file by the end of its path in the set.
void place_error(const proto::Diagnostic& error, File& file) {
  if (error.file.empty()) return;
  std::string name = error.file;
  if (const std::size_t dots = name.rfind("./"); dots != std::string::npos) name.erase(0, dots + 2);
  if (!('/' + file.path).ends_with('/' + name)) return;
  const std::size_t line = error.line;
  if (says(error.text, "JIT mode")) {
    file.refused_lines.insert(line);
  } else {
    file.errors.emplace(line, error.text);
  }
}

std::string some_of(const Names& names) {
  constexpr std::size_t most = 8;
  std::vector<std::string> listed(names.begin(), names.end());
  listed.resize(std::min(most, listed.size()));
  return proto::join(listed, ", ") +
         (names.size() > most ? proto::concat(" and ", names.size() - most, " more") : "");
}

/// One round of help.
class Round {
 public:
  Round(const Job& job, std::string_view log)
      : job_(job),
        errors_(proto::errors_in(log)),
        files_(read_files()),
        words_(macros_),
        all_is_device_(std::ranges::count(job.options, default_device) > 0),
        log_is_cut_(says(log, "rror limit reached")) {
    for (File& file : files_) {
      file.declarations = declarations_in(file.plain, words_);
      for (const proto::Diagnostic& error : errors_) place_error(error, file);
      for (const Declaration& one : file.declarations) index(file, one);
    }
  }

  std::optional<Adapted> help() {
    for (auto at = by_name_.begin(); at != by_name_.end(); at = by_name_.upper_bound(at->first)) {
      if (!at->first.empty() && by_name_.count(at->first) > most_namesakes) return std::nullopt;
    }
    find_what_device_code_names();
    for (File& file : files_) {
      if (!log_is_cut_ && file.errors.empty() && file.refused_lines.empty()) continue;
      for (const Declaration& one : file.declarations) edit(file, one);
    }
    const bool refused = std::ranges::any_of(
        errors_, [](const proto::Diagnostic& error) { return says(error.text, "JIT mode"); });
    if (!refused && !mended_) return std::nullopt;

    // NVRTC also refuses what a macro declares, and static data members.
    wants_default_device_ |= std::ranges::any_of(errors_, [&](const proto::Diagnostic& error) {
      return says(error.text, "class static data member") ||
             (ignored_.empty() && says(error.text, "is considered a host function"));
    });
    wants_default_device_ &= !all_is_device_;
    if (ignored_.empty() && !wants_default_device_) return std::nullopt;
    return Adapted{.job = changed_job(), .note = note()};
  }

 private:
  enum class Fate : std::uint8_t { stays, loses_body, goes };

  std::vector<File> read_files() {
    std::vector<File> files;
    for (const auto& [path, entry] : job_.sources.entries) {
      if (!entry.contents) continue;
      const std::string& text = entry.contents->text();
      files.push_back({path, text, plain_tokens(text, macros_)});
    }
    constexpr std::string_view define = "--define-macro=";
    for (const std::string& option : job_.options) {
      if (option.starts_with(define))
        plain_tokens("#define " + option.substr(define.size()), macros_);
    }
    return files;
  }

  void index(const File& file, const Declaration& one) {
    for (const std::string& name : one.names) by_name_.emplace(name, std::pair(&file, &one));
    if (one.device) device_names_.insert(one.name);
    if (one.device && !one.has_body()) device_prototypes_.insert(one.name);
    for (const Declaration& method : one.methods) {
      if (method.device && !method.has_body()) device_prototypes_.insert(method.name);
    }
  }

  [[nodiscard]] static bool is_host(const File& file, const Declaration& one) {
    return one.kind != Kind::opaque && !one.device &&
           (!one.doubtful || one.kind == Kind::type || one.name == "main" ||
            file.refused_lines.contains(one.name_line) ||
            (one.kind == Kind::variable && file.error_in(one) != nullptr));
  }

  /// Whether device code may run this function, though it is not marked for that.
  [[nodiscard]] bool may_run(const Declaration& one) const {
    if (one.constant) return true;
    if (one.host || one.name == "main") return false;
    return all_is_device_ || one.constructs || (one.name == "~" && !one.qualified) ||
           device_prototypes_.contains(one.name) ||
           (one.specialises && device_names_.contains(one.name));
  }

  void mention(Tokens tokens) {
    for (const PlainToken& token : tokens) {
      if (token.is_word()) mention(token.text);
    }
  }
  void mention(const std::string& name) {
    if (named_.insert(name).second) unfollowed_.push_back(name);
  }

  void mention_all_in(const File& file, const Declaration& one) {
    std::size_t at = one.begin;
    for (const Declaration& method : one.methods) {
      if (!is_host(file, method) || may_run(method)) continue;
      mention(file.tokens(at, method.begin));
      at = method.end;
    }
    mention(file.tokens(at, one.end));
  }

  /// By spelling alone, so it errs towards too much.
  void find_what_device_code_names() {
    // The language and the libraries call these without the source naming them.
    for (const char* name : {"operator", "begin", "end", "get", "swap"}) mention(name);
    for (const std::string& kernel : job_.kernels) mention(plain_tokens(kernel, macros_).tokens);
    for (const File& file : files_) {
      mention(file.plain.left_out);
      for (const Declaration& one : file.declarations) {
        if (!is_host(file, one)) mention_all_in(file, one);
      }
    }
    while (!unfollowed_.empty()) {
      const std::string name = std::move(unfollowed_.back());
      unfollowed_.pop_back();
      follow(name);
    }
  }

  void follow(const std::string& name) {
    if (const auto macro = macros_.find(name); macro != macros_.end()) {
      for (const std::string& word : macro->second) mention(word);
    }
    for (auto [at, end] = by_name_.equal_range(name); at != end; ++at) {
      const auto [file, one] = at->second;
      const bool counts = one->kind == Kind::function
                              ? may_run(*one)
                              : one->kind == Kind::type || one->constant ||
                                    !file->refused_lines.contains(one->name_line);
      if (counts) mention_all_in(*file, *one);
    }
  }

  [[nodiscard]] bool is_named(const Declaration& one) const {
    return std::ranges::any_of(one.names, [&](const auto& name) { return named_.contains(name); });
  }

  /// For a function that device code could pick.
  [[nodiscard]] Fate fate_of_candidate(const File& file, const Declaration& one) const {
    const bool fails = file.error_in(one) != nullptr;
    if (may_run(one) && !fails) return Fate::stays;
    if (one.qualified && !one.specialises) return Fate::goes;  // Its class still declares it.
    if (one.has_body()) return Fate::loses_body;
    // No call can pick a function whose parameters do not compile.
    return fails && !one.is_virtual && one.name != "~" ? Fate::goes : Fate::stays;
  }

  [[nodiscard]] Fate fate_of(const File& file, const Declaration& one) const {
    if (!is_host(file, one)) return Fate::stays;
    const bool named = is_named(one);
    if (one.kind == Kind::function) return named ? fate_of_candidate(file, one) : Fate::goes;
    if (one.kind == Kind::variable && !one.constant && file.refused_lines.contains(one.name_line)) {
      return named && hides_another(one) ? Fate::stays : Fate::goes;
    }
    if (named) return Fate::stays;
    if (one.kind == Kind::variable && !one.constant && !all_is_device_) return Fate::goes;
    const auto is_gone = [&](const PlainToken& token) { return gone_.contains(token.text); };
    return file.error_in(one) != nullptr ||
                   std::ranges::any_of(file.tokens(one.begin, one.end), is_gone)
               ? Fate::goes
               : Fate::stays;
  }

  [[nodiscard]] bool hides_another(const Declaration& one) const {
    return std::ranges::any_of(one.names, [&](const std::string& name) {
      const auto [begin, end] = by_name_.equal_range(name);
      return std::any_of(begin, end, [](const auto& other) {
        return other.second.second->device || other.second.second->constant;
      });
    });
  }

  void edit(File& file, const Declaration& one) {
    const Fate fate = fate_of(file, one);
    apply(file, one, fate);
    if (fate == Fate::goes) {
      if (!is_named(one)) gone_.insert(one.names.begin(), one.names.end());
      if (one.kind == Kind::function) keep_instantiations(file, one);
      return;
    }
    // Losing its last constructor would make a class an aggregate, which is laid out otherwise.
    const bool keeps_a_constructor = std::ranges::any_of(one.methods, [&](const auto& method) {
      return method.name == one.name && file.error_in(method) == nullptr;
    });
    for (const Declaration& method : one.methods) {
      if (!is_host(file, method)) continue;
      const Fate its = fate_of_candidate(file, method);
      const bool last = method.constructs && !(keeps_a_constructor && method.name == one.name);
      apply(file, method, its == Fate::goes && last ? Fate::stays : its);
    }
  }

  void apply(File& file, const Declaration& one, Fate fate) {
    const bool host_function = one.kind == Kind::function && is_host(file, one);
    if (fate == Fate::goes) {
      file.blank(one.begin, one.end);
    } else if (host_function) {
      wants_default_device_ = true;
      for (const PlainToken& token : file.tokens(one.begin, one.body)) {
        if (!words_.host.contains(token.text) || words_.constant.contains(token.text)) continue;
        file.blank(token);
        ignored_.insert(one.name);
      }
    }
    if (fate == Fate::stays) return;
    if (fate == Fate::loses_body) {
      file.blank(one.body, one.end);
      file.text[file.plain.tokens[one.body].offset] = ';';
    }
    ignored_.insert(one.name);
    const std::string* error = file.error_in(one);
    mended_ |= error != nullptr;
    if (one.name == "operator" || !is_named(one)) return;
    wanted_.insert(error != nullptr && may_run(one) ? proto::concat(one.name, " (", *error, ')')
                                                    : one.name);
  }

  /// Whether a template argument means outside a function what it meant inside.
  [[nodiscard]] bool is_literal(const std::string& word, bool expand = true) const {
    static const Names plain = {"bool",     "char",   "short", "int",   "long",
                                "float",    "double", "true",  "false", "const",
                                "unsigned", "signed", "*",     "-",     ","};
    if (const auto macro = macros_.find(word); macro != macros_.end()) {
      return expand && std::ranges::all_of(macro->second, [&](const std::string& part) {
               return is_literal(part, false);
             });
    }
    return plain.contains(word) || (!word.empty() && word[0] >= '0' && word[0] <= '9');
  }

  [[nodiscard]] bool is_only_kernel(const std::string& name, std::size_t arguments) const {
    const auto [begin, end] = by_name_.equal_range(name);
    const auto fits = [&](const auto& entry) {
      const Declaration& one = *entry.second.second;
      return one.kernel && (one.specialises || one.template_parameters == arguments);
    };
    const auto defines = [](const auto& entry) {
      return entry.second.second->has_body() && !entry.second.second->specialises;
    };
    return std::all_of(begin, end, fits) && std::count_if(begin, end, defines) == 1;
  }

  /// Leaves a use of `kernel<literals>` where host code had one, and so under the same `#if`.
  void keep_instantiations(File& file, const Declaration& one) {
    if (!job_.kernels.empty() || one.template_parameters > 0 || one.qualified) return;
    const Tokens body = file.tokens(one.body, one.end);
    for (std::size_t at = 1; at + 1 < body.size(); ++at) {
      if (body[at + 1].text != "<" || !body[at].is_word()) continue;
      std::size_t first = at;
      while (first > 3 && body[first - 1].text == ":" && body[first - 2].text == ":" &&
             body[first - 3].is_word()) {
        first -= 3;
      }
      std::size_t close = at + 2;
      while (close < body.size() && is_literal(body[close].text)) ++close;
      if (close == body.size() || body[close].text != ">" || close == at + 2 ||
          body[close].branch != body[first].branch) {
        continue;
      }
      const Tokens use = body.subspan(first, close + 1 - first);
      const auto commas = std::ranges::count(use, ",", &PlainToken::text);
      if (!is_only_kernel(body[at].text, static_cast<std::size_t>(commas) + 1)) continue;

      std::string line = proto::concat("__device__ void kiln_instantiates_", &file - files_.data(),
                                       '_', use[0].offset, "() { (void)&");
      for (const PlainToken& token : use) line += token.text + (token.text == ":" ? "" : " ");
      file.insertions[use[0].offset] = line + "; }";
    }
  }

  Job changed_job() {
    proto::SourceEntries::Map entries = job_.sources.entries.map();
    for (File& file : files_) {
      if (!file.changed) continue;
      std::size_t shift = 0;
      for (const auto& [offset, text] : file.insertions) {
        file.text.insert(offset + shift, text);
        shift += text.size();
      }
      entries[file.path].contents = std::make_shared<const proto::Contents>(std::move(file.text));
    }
    Job job = job_;
    job.sources.entries = proto::SourceEntries(std::move(entries));
    if (wants_default_device_) job.options.emplace_back(default_device);
    return job;
  }

  [[nodiscard]] std::string note() const {
    std::vector<std::string> sentences;
    if (!ignored_.empty())
      sentences.push_back("Kiln ignored host code: " + some_of(ignored_) + '.');
    if (!wanted_.empty()) {
      sentences.push_back("Device code cannot use what was ignored. If it needs " +
                          some_of(wanted_) + ", mark that __device__.");
    }
    if (wants_default_device_) {
      sentences.emplace_back("Kiln took the unmarked declarations that remain for __device__.");
    }
    return proto::printable(proto::join(sentences, " "));
  }

  const Job& job_;
  std::vector<proto::Diagnostic> errors_;
  MacroBodies macros_;
  std::vector<File> files_;
  Vocabulary words_;
  bool all_is_device_;
  bool log_is_cut_;

  std::multimap<std::string, std::pair<const File*, const Declaration*>> by_name_;
  Names device_names_;
  Names device_prototypes_;  ///< Their definitions need not repeat `__device__`.
  Names named_;              ///< By device code, directly or not.
  std::vector<std::string> unfollowed_;

  Names gone_;
  Names ignored_;
  Names wanted_;
  bool mended_ = false;  ///< Something that had an error was ignored.
  bool wants_default_device_ = false;
};

}  // namespace

std::optional<Adapted> ignore_host_code(const Job& job, std::string_view log) {
  // After a missing header, the log says nothing of the rest.
  if (says(log, ": catastrophic error: ") || !says(log, ": error")) return std::nullopt;
  if (job.sources.entries.text_bytes() > most_text_bytes) return std::nullopt;
  return Round(job, log).help();
}

}  // namespace kiln::server
