#include "proto/gather/gatherer_pool.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/values/limits.hpp"
#include "proto/wire/endpoint.hpp"

namespace kiln::proto {
namespace {

constexpr std::size_t max_idle = 64;

// All that a gatherer goes by of a text.
std::string outline_of(const Contents& text, bool guesses) {
  if (guesses) return text.text();
  std::string outline;
  for (const Include& each : text.includes())
    outline += concat(each.name.size(), each.quoted ? '"' : '<', each.next ? '+' : '-', each.name);
  return outline;
}

// Equal only for specs that reach the same files.
std::string name_of(const SourceSpec& spec) {
  std::string name = concat(spec.main.size(), spec.main_in_memory ? '+' : '-', spec.main,
                            spec.is_object ? "!" : "");
  for (const std::string& folder : spec.include_dirs) name += concat(folder.size(), '/', folder);
  for (const std::string& file : spec.pre_includes) name += concat(file.size(), '<', file);
  for (const auto& [file, contents] : spec.in_memory) {
    const std::string outline = outline_of(*contents, spec.guesses);
    name += concat(file.size(), '=', file, outline.size(), spec.guesses ? '?' : ':', outline);
  }
  return name;
}

// The same in every process of this build. Empty if the spec seems to reach no file on disk.
std::string name_in_daemon(const SourceSpec& spec, std::string_view name, Contents::Form form) {
  const auto has_includes = [](const auto& file) { return !file.second->includes().empty(); };
  if (spec.main_in_memory && spec.pre_includes.empty() &&
      (spec.include_dirs.empty() || std::ranges::none_of(spec.in_memory, has_includes)))
    return {};
  const auto is_relative = [](const std::string& path) { return !path.starts_with('/'); };
  const bool minds_working_folder = (!spec.main_in_memory && is_relative(spec.main)) ||
                                    std::ranges::any_of(spec.include_dirs, is_relative) ||
                                    std::ranges::any_of(spec.pre_includes, is_relative);
  const std::string here = minds_working_folder ? real_path(".").value_or("") : "";
  return concat(source_digest(), form == Contents::Form::plain ? 'p' : 'v', here.size(), ':', here,
                name);
}

}  // namespace

GathererPool::Loan::~Loan() {
  if (pool_ == nullptr || kept_.empty()) return;
  // Their texts may be shared, but need not be, so one must not take more than its part.
  if (kept_.front().gatherer->sources().entries.text_bytes() > limits::source_bytes / 4) return;
  const std::scoped_lock lock(pool_->mutex_);
  auto& idle = pool_->idle_;
  idle.splice(idle.begin(), kept_);
  if (idle.size() > max_idle) kept_.splice(kept_.begin(), idle, std::prev(idle.end()));
}

void GathererPool::Loan::fill(CompileRequest& request) const {
  const Kept& kept = kept_.front();
  request.sources = kept.gatherer->sources();
  request.recalled = kept.gatherer->handle();
  std::string receipt = kept.name_in_daemon.empty() ? "" : kept.gatherer->take_receipt();
  if (receipt.empty()) return;
  request.remember.emplace().name = kept.name_in_daemon;
  request.remember->receipt = std::move(receipt);
}

// To a daemon that knows no handles, such sources are malformed.
bool GathererPool::Loan::recovers_from(const Body& answer) const {
  const auto* failure = std::get_if<Failure>(&answer);
  return failure != nullptr &&
         (failure->code == ErrorCode::not_found || failure->code == ErrorCode::invalid_argument) &&
         (*this)->read_after_all();
}

GathererPool::Loan GathererPool::borrow(const SourceSpec& spec, const Recall& recall) {
  std::string name = name_of(spec);
  std::list<Kept> taken;
  {
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find(idle_, name, &Kept::name);
    if (known != idle_.end()) taken.splice(taken.begin(), idle_, known);
  }
  const bool is_new = taken.empty();
  if (is_new) taken.push_back({.name = std::move(name), .gatherer = nullptr});
  Kept& kept = taken.front();
  if (is_new || (kept.gatherer->handle() != 0 && !recall) || !kept.gatherer->is_current()) {
    kept.name_in_daemon =
        recall && !spec.is_object ? name_in_daemon(spec, kept.name, files_.form()) : "";
    // What has changed for this process has most likely changed for the others too.
    kept.gatherer = is_new ? from_daemon(spec, kept.name_in_daemon, recall) : nullptr;
    if (!kept.gatherer)
      kept.gatherer = std::make_unique<Gatherer>(spec, spec.is_object ? objects_ : files_);
  }
  kept.gatherer->take_texts(spec);
  Loan loan;
  loan.pool_ = this;
  loan.kept_ = std::move(taken);
  return loan;
}

// Null unless the daemon has the files as they are now.
std::unique_ptr<Gatherer> GathererPool::from_daemon(const SourceSpec& spec, const std::string& name,
                                                    const Recall& recall) {
  if (name.empty()) return nullptr;
  RecallRequest request;
  request.name = name;
  const Body answer = recall(std::move(request));
  const auto* reply = std::get_if<RecallReply>(&answer);
  if (reply == nullptr || reply->handle == 0) return nullptr;
  try {
    auto gatherer = std::make_unique<Gatherer>(spec, files_, *reply);
    return gatherer->is_current() ? std::move(gatherer) : nullptr;
  } catch (const Error&) {
    return nullptr;
  }
}

GathererPool::Loan GathererPool::copy(const Gatherer& frozen) {
  Loan loan;
  loan.kept_.push_back({.name = {}, .gatherer = std::make_unique<Gatherer>(frozen, files_)});
  return loan;
}

}  // namespace kiln::proto
