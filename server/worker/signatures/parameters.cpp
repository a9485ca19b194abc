#include "server/worker/signatures/parameters.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "server/worker/image/names.hpp"
#include "server/worker/signatures/kernel_declarations.hpp"

namespace kiln::server {
namespace {

using Words = std::vector<std::string>;
using List = std::vector<Words>;  // The words of each parameter.

struct Number {
  std::string_view type;  // As the demangler spells it.
  std::uint32_t size;
  std::string_view spellings;  // With | between them, and their words sorted.
};

constexpr auto numbers = std::to_array<Number>({
    {"bool", 1, "bool"},
    {"char", 1, "char"},
    {"signed char", 1, "char signed|int8_t"},
    {"unsigned char", 1, "char unsigned|uint8_t"},
    {"short", 2, "short|int short|int16_t"},
    {"unsigned short", 2, "short unsigned|int short unsigned|uint16_t"},
    {"int", 4, "int|signed|int signed|int32_t"},
    {"unsigned int", 4, "unsigned|int unsigned|uint32_t"},
    {"long", 8, "long|int long|int64_t|ptrdiff_t"},
    {"unsigned long", 8, "long unsigned|int long unsigned|uint64_t|size_t"},
    {"long long", 8, "long long|int long long"},
    {"unsigned long long", 8, "long long unsigned|int long long unsigned"},
    {"float", 4, "float"},
    {"double", 8, "double"},
    {"__half", 2, "__half|half"},
    {"__nv_bfloat16", 2, "__nv_bfloat16|nv_bfloat16"},
    // A pointer to one of these says which arrays it can take.
    {"__half2", 4, "__half2|half2"},
    {"__nv_bfloat162", 4, "__nv_bfloat162|nv_bfloat162"},
    {"__nv_fp8_e4m3", 1, "__nv_fp8_e4m3"},
    {"__nv_fp8_e5m2", 1, "__nv_fp8_e5m2"},
    {"float2", 8, "float2"},
    {"float3", 12, "float3"},
    {"float4", 16, "float4"},
    {"double2", 16, "double2"},
    {"int2", 8, "int2"},
    {"int4", 16, "int4"},
    {"uint2", 8, "uint2"},
    {"uint4", 16, "uint4"},
});

const Number* number_spelled(Words words) {
  std::ranges::sort(words);
  const std::string spelling = concat('|', join(words, " "), '|');
  const auto* found = std::ranges::find_if(numbers, [&](const Number& number) {
    return concat('|', number.spellings, '|').find(spelling) != std::string::npos;
  });
  return found != numbers.end() ? found : nullptr;
}

bool is_qualifier(const std::string& word) {
  return matches_any(word, "const volatile __restrict__ __restrict __grid_constant__ std :");
}

// Cuts at the commas that are outside all brackets.
template <class Part, class Items>
std::vector<Part> between_commas(const Items& items, auto letter_of) {
  std::vector<Part> parts(1);
  int depth = 0;
  for (const auto& item : items) {
    const char letter = letter_of(item);
    if (std::string_view("(<[{").find(letter) != std::string_view::npos) ++depth;
    if (std::string_view(")>]}").find(letter) != std::string_view::npos) --depth;
    if (letter == ',' && depth == 0) {
      parts.emplace_back();
    } else {
      parts.back().push_back(item);
    }
  }
  return parts;
}

Words types_in_symbol(const KernelInfo& kernel) {
  const std::string list = signature_of(kernel.symbol).substr(name_of(kernel.symbol).size());
  if (list.size() < 2) return {};
  Words types = between_commas<std::string>(list.substr(1, list.size() - 2), std::identity());
  for (std::string& type : types) type = printable(type.substr(type.starts_with(' ') ? 1 : 0));
  return types;
}

// What the user's text says of its kernels.
class Text {
 public:
  Text(const proto::SourceEntries& files, std::span<const std::string> options)
      : files_(files), options_(options) {
    for (const auto& [path, entry] : files) {
      if (entry.contents) read_kernels(entry.contents->text());
    }
    const auto makes_kernels = [](const std::string& option) {
      return option.find("__global__") != std::string::npos;
    };
    hides_kernels_ = hides_kernels_ || std::ranges::any_of(options, makes_kernels);
  }

  // Whether a kernel may come from a macro. Then the declaration that has its name may be another.
  bool hides_kernels() {
    const auto is_renamed = [&](const auto& kernel) { return may_be_redefined(kernel.first); };
    return hides_kernels_ || std::ranges::any_of(lists_, is_renamed);
  }

  [[nodiscard]] const std::multimap<std::string, List>& lists() const { return lists_; }

  std::string type_of(Words words) {
    const auto stars = std::ranges::count(words, "*");
    const auto star = std::ranges::find(words, "*");
    // One inside a template's arguments says nothing of the pointer.
    const auto outer_end = std::find(words.begin(), star, "<");
    const bool is_const = std::find(words.begin(), outer_end, "const") != outer_end ||
                          (star != words.begin() && star[-1] == "const");
    std::erase_if(words, [](const std::string& word) { return word == "*" || is_qualifier(word); });

    const Number* number = number_spelled(words);
    if (number != nullptr &&
        std::ranges::any_of(words, [&](const std::string& word) { return may_be_redefined(word); }))
      number = nullptr;
    if (stars == 0) return number != nullptr ? std::string(number->type) : "";
    if (stars > 1) return "void*";
    return concat(number != nullptr ? number->type : "void", is_const ? " const*" : "*");
  }

 private:
  void read_kernels(std::string_view text) {
    if (!proto::last_chance_of("__global__", text)) return;
    if (text.size() > (std::size_t{1} << 20U)) {
      hides_kernels_ = true;
      return;
    }
    const TokenizedFile file(text);
    const auto is_mark = [](const PlacedToken& token) { return token.is("__global__"); };
    auto unread = std::ranges::count_if(file.code, is_mark);
    for (const Tokens directive : file.directives) {
      if (directive[0].is("define") && std::ranges::any_of(directive, is_mark))
        hides_kernels_ = true;
    }
    for (const KernelDeclaration& one : kernel_declarations(file)) {
      --unread;
      const Tokens inside = one.parameters.part(1, one.parameters.size() - 1);
      Words words;
      for (const PlacedToken& token : inside) words.push_back(token.text());
      const bool is_conditional =
          one.parameters[0].directives != one.parameters[inside.size() + 1].directives;
      List list = between_commas<Words>(
          words, [](const std::string& word) { return word.size() == 1 ? word[0] : ' '; });
      if (is_conditional) std::ranges::fill(list, Words());
      lists_.emplace(one.name, std::move(list));
    }
    if (unread > 0) hides_kernels_ = true;
  }

  // Only a macro can change a keyword. A standard name could be the user's own typedef too.
  bool may_be_redefined(const std::string& word) {
    const auto [known, is_new] = redefined_.try_emplace(word);
    if (!is_new) return known->second;
    const bool is_keyword = !word.ends_with("_t") && !word.ends_with("half") &&
                            (word.back() < '0' || word.back() > '9');
    const auto defines = [&](const auto& file) {
      if (!file.second.contents) return false;
      const std::string& text = file.second.contents->text();
      for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
        const std::size_t end = text.find_first_not_of(" \t\n", at + word.size());
        const std::size_t before =
            at == 0 ? std::string::npos : text.find_last_not_of(" \t\\\n", at - 1);
        const std::string_view head(text.data(), before + 1);
        if (before + 1 == at) continue;  // It ends a longer name, or follows a bracket.
        if (head.ends_with("define") && end > at + word.size()) return true;
        if (!is_keyword && end != std::string::npos &&
            std::string_view(";={").find(text[end]) != std::string_view::npos)
          return true;
      }
      return false;
    };
    const auto gives = [&](const std::string& option) {
      return option.starts_with("--define-macro=" + word + '=');
    };
    return known->second =
               std::ranges::any_of(options_, gives) || std::ranges::any_of(files_, defines);
  }

  const proto::SourceEntries& files_;
  std::span<const std::string> options_;
  std::multimap<std::string, List> lists_;
  std::map<std::string, bool> redefined_;
  bool hides_kernels_ = false;
};

// Takes the name off the end of a parameter's words, if it has one. `x[]` becomes `* x`.
std::string take_name(Words& words) {
  if (const auto bracket = std::ranges::find(words, "[");
      bracket != words.end() && bracket - words.begin() > 1) {
    const bool has_rows = std::ranges::count(words, "[") > 1;
    words.erase(bracket, words.end());
    words.insert(words.end() - 1, has_rows ? 2 : 1, "*");
  }
  words.erase(std::ranges::find(words, "="), words.end());
  if (std::ranges::count_if(words, std::not_fn(is_qualifier)) < 2) return {};
  const std::string& last = words.back();
  if (!is_identifier(last) || is_qualifier(last) || number_spelled({last}) != nullptr ||
      words.end()[-2] == ":")
    return {};
  std::string name = last;
  words.pop_back();
  return name;
}

std::uint32_t size_of(const std::string& type) {
  const auto* number = std::ranges::find(numbers, type, &Number::type);
  return number != numbers.end() ? number->size : sizeof(void*);
}

// Null unless all the declarations that could be the kernel's are alike.
const KernelInfo* declaration_of(const KernelInfo& kernel, std::span<const KernelInfo> declared) {
  std::string name = name_of(kernel.symbol);
  name.erase(std::min(name.find('<'), name.size()));
  name.erase(0, name.rfind(':') + 1);
  const KernelInfo* only = nullptr;
  for (const KernelInfo& each : declared) {
    if (each.name != name || each.parameter_names.size() != kernel.parameter_sizes.size()) continue;
    if (only != nullptr &&
        (only->parameter_names != each.parameter_names ||
         (has_c_linkage(kernel) && only->parameter_types != each.parameter_types)))
      return nullptr;
    only = &each;
  }
  return only;
}

}  // namespace

std::vector<KernelInfo> declared_parameters(const proto::SourceEntries& files,
                                            std::span<const std::string> options, bool with_types) {
  Text text(files, options);
  with_types = with_types && !text.hides_kernels();
  std::vector<KernelInfo> declared;
  for (const auto& [name, list] : text.lists()) {
    KernelInfo& kernel = declared.emplace_back();
    kernel.name = name;
    for (Words words : list) {
      kernel.parameter_names.push_back(take_name(words));
      if (with_types) kernel.parameter_types.push_back(text.type_of(std::move(words)));
    }
  }
  return declared;
}

bool has_c_linkage(const KernelInfo& kernel) {
  return !without_file_prefix(kernel.symbol).starts_with("_Z");
}

void describe_parameters(std::span<KernelInfo> kernels, std::span<const KernelInfo> declared) {
  for (KernelInfo& kernel : kernels) {
    const std::size_t count = kernel.parameter_sizes.size();
    if (count == 0) continue;
    if (Words types = types_in_symbol(kernel); types.size() == count)
      kernel.parameter_types = std::move(types);

    const KernelInfo* text = declaration_of(kernel, declared);
    if (text == nullptr || (has_c_linkage(kernel) && text->parameter_types.size() != count))
      continue;
    kernel.parameter_names = text->parameter_names;
    for (std::size_t i = 0; has_c_linkage(kernel) && i < count; ++i) {
      const std::string& type = text->parameter_types[i];
      kernel.parameter_types.push_back(size_of(type) == kernel.parameter_sizes[i] ? type : "");
    }
  }
}

}  // namespace kiln::server
