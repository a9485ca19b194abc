#include "server/worker/nvrtc_run.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/worker/clock_trap.hpp"
#include "server/scan/stand_ins.hpp"
#include "server/worker/hooks/path_uses.hpp"
#include "server/worker/image/line_table.hpp"
#include "server/worker/pause/source_feed.hpp"
#include "server/worker/pause/splices.hpp"

namespace kiln::server {
namespace {

// A use of an open macro's value is the same error as one of the clock. With its real value, a
// redefinition may be no fault.
bool shows_open_macro(std::string_view log, const orders::OrderT& order) {
  const auto is_redefined = [&](const std::string& macro) {
    const std::string name = macro.substr(0, macro.find(' '));
    return log.find(concat("macro \"", name, '"')) != std::string_view::npos;
  };
  return !order.open_macros.empty() &&
         (proto::clock_trap::shows_in(log) || log.find("__kiln_value_") != std::string_view::npos ||
          std::ranges::any_of(order.open_macros, is_redefined));
}

// With its folder, or without as `__builtin_FILE_NAME()` gives it.
bool names_the_file(std::string_view text, std::string_view name) {
  for (std::size_t at = text.find(name); at != std::string_view::npos;
       at = text.find(name, at + 1)) {
    if (at == 0 || text[at - 1] == '/' || text[at - 1] == '"') return true;
  }
  return false;
}

}  // namespace

std::vector<std::string> NvrtcRun::compile(orders::ReportT& report) {
  // NVRTC reads the user's pre-includes before it asks for the source.
  std::optional<std::string> first_source = source();
  const auto next_source = [&] {
    return first_source ? *std::exchange(first_source, std::nullopt) : source();
  };
  const std::string name = watch_.sources().in_place(order_.name);
  const std::vector<std::string> options =
      all_options(order_.open_macros.empty() ? options_ : open_options());

  const std::string_view file_name = file_name_of(name);
  proto::NvrtcResult result;
  {
    const FileView::OverNvrtc hooks(watch_, std::bind_front(&NvrtcRun::text_of_header, this),
                                    order_.reads_clock);
    const PathUses uses(
        [&](std::string_view text) {
          if (names_the_file(text, file_name)) report.needs_own_name = order_.name != order_.main;
        },
        proto::has_debug_information(order_.options) ? PathUses::Mode::mending_line_table
                                                     : PathUses::Mode::usual);
    result = stages_.compile(
        {.source = {}, .name = name}, options,
        {.source = next_source, .lookups = [&] { return watch_.lookups_of_stage(); }});
  }
  report.out_of_memory = result.status == Nvrtc::out_of_memory;
  *report.outputs = nvrtc_.outputs_of(std::move(result));
  std::string& log = report.outputs->log;
  report.needs_fixed_macros = shows_open_macro(log, order_);
  if (order_.name != order_.main) {
    const std::string own_name = watch_.sources().in_place(order_.main);
    restore_main_name(log, name, own_name, order_);
    if (proto::has_debug_information(order_.options) &&
        !rename_in_line_table(report.outputs->cubin, report.outputs->ptx, name, own_name))
      report.needs_own_name = true;
  }
  return all_options(options_);
}

std::unique_ptr<Dialect> NvrtcRun::new_dialect(std::vector<std::string>& options) const {
  if (!order_.dialect) return nullptr;
  auto dialect = std::make_unique<Dialect>(*order_.dialect, options, order_.main);
  dialect->add_options(options);
  return dialect;
}

// The compile's own dialect knows the macros' real values.
std::vector<std::string> NvrtcRun::open_options() const {
  std::vector<std::string> options = order_.open_options;
  std::ignore = new_dialect(options);
  return options;
}

// The user's folders are searched before the stand-ins, and their pre-includes may need the
// prelude.
std::vector<std::string> NvrtcRun::all_options(std::vector<std::string> options) const {
  const std::vector<std::string> own = nvrtc_.own_options();
  options.insert(options.begin(), own.begin(), own.end());
  const proto::SourceSet& names = watch_.sources();
  for (const std::string_view macro : proto::clock_trap::macros)
    options.push_back(concat("--define-macro=", macro));
  for (const std::string& file : names.pre_includes)
    options.push_back("--pre-include=" + names.in_place(file));
  for (const std::string& dir : names.include_dirs)
    options.push_back("--include-path=" + names.in_place(dir));
  if (dialect_) options.push_back(concat("--include-path=", stand_in_folder));
  for (const std::string& dir : order_.include_dirs)
    options.push_back("--include-path=" + watch_.name_for(dir));
  if (dialect_ || order_.skips_missing_headers)
    options.push_back(concat("--include-path=", last_folder));
  return options;
}

// Each stage starts its dialect afresh, as a compile with no pause would.
std::string NvrtcRun::source() {
  watch_.follow_order();
  options_ = order_.options;
  std::unique_ptr<Dialect> dialect = new_dialect(options_);
  std::string text = order_.source;
  if (dialect) {
    const auto is_left_alone = std::bind_front(&Dialect::leaves_alone, dialect.get());
    if (!std::ranges::all_of(order_.open_macros, is_left_alone)) SourceFeed::decline();
    text = dialect->guarded_main(text);
    if (dialect_ && !dialect->take_over(*dialect_)) SourceFeed::decline();
    dialect_ = std::move(dialect);
  }
  std::optional<std::string> result = spliced(text, order_);
  if (!result) SourceFeed::decline();
  return std::move(*result);
}

std::string NvrtcRun::text_of_header(std::string_view path, const std::string& real,
                                     std::string text) {
  if (order_.stage == orders::Stage::part && watch_.has_opened_main()) SourceFeed::decline();
  unrolling_.shorten(path, text);
  if (!dialect_) return text;
  if (path == concat(stand_in_folder, '/', supplied_header)) return dialect_->supplied();
  auto guarded = real.starts_with("./") ? dialect_->guarded(real.substr(2), text) : std::nullopt;
  return guarded ? std::move(*guarded) : text;
}

}  // namespace kiln::server
