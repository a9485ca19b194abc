#include "server/daemon/snapshots/script.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/worker/channel.hpp"
#include "proto/worker/shared_names.hpp"

namespace kiln::server {
namespace {

bool has(std::span<const std::string> words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

// Such a name shows in a log and in PTX as it is.
bool is_plain_name(std::string_view name) {
  return std::ranges::all_of(name, [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  });
}

// Such a source would only have to be compiled again under its own name.
bool seems_to_use_its_name(std::string_view source) {
  for (std::size_t at = source.find("assert("); at != std::string_view::npos;
       at = source.find("assert(", at + 1)) {
    if (at == 0 || source[at - 1] != '_') return true;
  }
  return source.find("__FILE__") != std::string_view::npos;
}

// The lines of bare includes are put back in the log by their numbers, which `#line` would reuse.
bool may_renumber_lines(std::string_view source) {
  for (std::size_t at = source.find('#'); at != std::string_view::npos;
       at = source.find('#', at + 1)) {
    const std::size_t word = std::min(source.find_first_not_of(" \t", at + 1), source.size());
    if (matches_any(source.substr(word, 4), "line 1* 2* 3* 4* 5* 6* 7* 8* 9*")) return true;
  }
  return false;
}

// Empty if the main file must keep its own. A line table has room only for a name of equal length.
std::string shared_name_of(const Task& task, std::string_view source) {
  const proto::SourceSet& sources = task.sources;
  const bool has_fixed_names =
      has(task.options, "--device-debug") ||
      (has(task.added_options, "--dlink-time-opt") && proto::has_debug_information(task.options));
  if (task.nvcc || has_fixed_names || seems_to_use_its_name(source) ||
      !is_plain_name(sources.in_place(sources.main)))
    return {};
  const std::string shared = proto::has_debug_information(task.options)
                                 ? proto::shared_name_for(sources.main)
                                 : join_path(folder_of(sources.main), proto::shared_main_name);
  const auto next = sources.entries.map().lower_bound(shared);
  return next != sources.entries.end() && next->first.starts_with(shared) ? "" : shared;
}

}  // namespace

Script::Script(const Task& task, const orders::OrderT& order, const Digest& context,
               Choices choices)
    : task_(task),
      order_(order),
      source_(order.source),
      prefixes_(prefixes_of(source_)),
      name_(order.main) {
  if (task.call) {
    call_name_ = choices.shares_name ? proto::shared_name_for(task.call->name) : task.call->name;
  } else if (std::string shared = choices.shares_name ? shared_name_of(task, source_) : "";
             !shared.empty()) {
    name_ = std::move(shared);
    while (bare_includes_ < prefixes_.size() && !prefixes_[bare_includes_].plain_include.empty())
      ++bare_includes_;
    if (bare_includes_ > 0 &&
        (may_renumber_lines(source_) ||
         may_nest_a_comment(source_.substr(0, prefixes_[bare_includes_ - 1].bytes))))
      bare_includes_ = 0;
  }
  // An open macro could change a call's log, and is another macro in debug information.
  if (choices.opens_macros && !task.call && !has(task.options, "--device-debug"))
    macros_ = open_macros_of(task, prefixes_);
  add_cuts(context, choices.keys_own_text);
}

std::size_t Script::lines_before(std::size_t offset) const {
  return static_cast<std::size_t>(std::ranges::count(source_.substr(0, offset), '\n'));
}

std::vector<Script::Splice> Script::splices(std::span<const std::string> opened) const {
  std::vector<Splice> splices;
  std::map<std::size_t, std::string> insertions;
  for (const OpenMacro& macro : macros_) {
    const std::string& placeholder = macro.placeholder;
    if (macro.option.empty())
      splices.push_back(
          {macro.start, macro.end, concat("#define ", macro.name, ' ', placeholder, '\n')});
    insertions[macro.closed_at] +=
        macro.option.empty() || has(opened, macro.name)
            ? concat("#undef ", placeholder, "\n#define ", placeholder, ' ', macro.value, '\n')
            : concat("#define ", macro.name, ' ', macro.value, '\n');
  }

  std::map<std::size_t, std::size_t> bare_lines;
  std::size_t end = 0;
  for (std::size_t i = 0; i < bare_includes_; ++i) {
    bare_lines[end] = i;
    const std::size_t start = std::exchange(end, prefixes_[i].bytes);
    splices.push_back({start, end, concat("#include ", prefixes_[i].plain_include, '\n')});
  }
  if (bare_includes_ > 0) insertions.try_emplace(end);

  for (auto& [at, text] : insertions) {
    text += concat("#line ", 1 + (bare_lines.contains(at) ? bare_lines[at] : lines_before(at)));
    splices.push_back({at, at, text + '\n'});
  }
  std::ranges::sort(splices, {},
                    [](const Splice& splice) { return std::pair(splice.start, splice.end); });
  return splices;
}

std::vector<std::string> Script::fixed_options() const {
  std::vector<std::string> options = order_.options;
  for (const OpenMacro& macro : macros_) {
    // The user's come last, and a plan may have added the same.
    const auto own = std::ranges::find(options | std::views::reverse, macro.option);
    if (own != options.rend()) options.erase(std::next(own).base());
  }
  return options;
}

// After the last include there is a cut every so often, for sources that paste in one preamble.
void Script::add_cuts(const Digest& context, bool keys_own_text) {
  cuts_.emplace_back();
  for (const Prefix& prefix : prefixes_)
    cuts_.push_back({.bytes = prefix.bytes, .ends_a_prefix = true});
  const std::size_t body = cuts_.back().bytes;
  for (std::size_t at = body; at < source_.size();) {
    at = source_.find('\n', at + std::max<std::size_t>(512, (at - body) / 16));
    at = std::min(at, source_.size() - 1) + 1;
    cuts_.push_back({.bytes = at});
  }

  Hasher start;
  start.add(context)
      .add(name_)
      .add(call_name_)
      .add(fixed_options())
      .add(keys_own_text ? order_.main : "");
  for (const OpenMacro& macro : macros_) {
    if (macro.option.empty()) start.add(macro.placeholder);
  }
  Digest key = start.finish();
  const std::vector<Splice> all = splices(open_options());
  auto splice = all.begin();
  std::size_t read = 0;
  for (Cut& cut : cuts_) {
    std::string text(keys_own_text ? source_.substr(read, cut.bytes - read) : "");
    for (; splice != all.end() && splice->start < cut.bytes; ++splice) {
      text += concat(source_.substr(read, splice->start - read), splice->text);
      read = splice->end;
    }
    text += source_.substr(read, cut.bytes - read);
    read = cut.bytes;
    cut.key = key = Hasher().add(key).add(text).finish();
  }
}

std::vector<std::string> Script::open_options() const {
  std::vector<std::string> names;
  for (const OpenMacro& macro : macros_) {
    if (!macro.option.empty()) names.push_back(macro.name);
  }
  return names;
}

bool Script::can_add_macros_at(const Cut& cut, std::span<const std::string> opened) const {
  return cut.ends_a_prefix && std::ranges::includes(open_options(), opened) &&
         std::ranges::all_of(macros_, [&](const OpenMacro& macro) {
           return macro.option.empty() || has(opened, macro.name) || macro.closed_at == cut.bytes;
         });
}

orders::OrderT Script::order_with(orders::Stage stage, std::size_t bytes,
                                  std::span<const std::string> opened) const {
  orders::OrderT order = order_;
  order.stage = stage;
  order.source.resize(bytes);
  order.name = name_;
  if (task_.call) {
    proto::NvrtcCall call = *task_.call;
    order.own_name = std::exchange(call.name, call_name_);
    order.call = proto::pack(call);
  }
  for (std::size_t i = 0; i < bare_includes_; ++i)
    order.include_lines.push_back(static_cast<std::uint32_t>(lines_before(prefixes_[i].bytes)));
  for (Splice& splice : splices(opened)) {
    if (stage == orders::Stage::part && splice.start >= bytes) break;
    auto& sent = *order.splices.emplace_back(std::make_unique<orders::SpliceT>());
    sent.line = static_cast<std::uint32_t>(lines_before(splice.start));
    sent.lines = static_cast<std::uint32_t>(lines_before(splice.end)) - sent.line;
    sent.text = std::move(splice.text);
  }
  if (macros_.empty()) return order;

  for (const OpenMacro& macro : macros_)
    order.open_macros.push_back(concat(macro.name, ' ', macro.value));
  order.open_options = fixed_options();
  std::ranges::move(options_that_open(macros_), std::back_inserter(order.open_options));
  return order;
}

orders::OrderT Script::order_up_to(const Cut& cut) const {
  return order_with(orders::Stage::part, cut.bytes, open_options());
}

orders::OrderT Script::order_to_end(orders::Stage stage,
                                    std::span<const std::string> opened) const {
  orders::OrderT order = order_with(stage, source_.size(), opened);
  order.expressions = task_.names;
  return order;
}

}  // namespace kiln::server
