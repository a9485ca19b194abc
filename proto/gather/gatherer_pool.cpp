#include "proto/gather/gatherer_pool.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/values/limits.hpp"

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
  std::string name = concat(spec.main.size(), spec.main_in_memory ? '+' : '-', spec.main);
  for (const std::string& folder : spec.include_dirs) name += concat(folder.size(), '/', folder);
  for (const std::string& file : spec.pre_includes) name += concat(file.size(), '<', file);
  for (const auto& [file, contents] : spec.in_memory) {
    const std::string outline = outline_of(*contents, spec.guesses);
    name += concat(file.size(), '=', file, outline.size(), spec.guesses ? '?' : ':', outline);
  }
  return name;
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

GathererPool::Loan GathererPool::borrow(const SourceSpec& spec) {
  std::string name = name_of(spec);
  std::list<Kept> taken;
  {
    const std::scoped_lock lock(mutex_);
    const auto known = std::ranges::find(idle_, name, &Kept::name);
    if (known != idle_.end()) taken.splice(taken.begin(), idle_, known);
  }
  if (taken.empty() || !taken.front().gatherer->is_current()) {
    taken.clear();
    taken.push_back(
        {.name = std::move(name), .gatherer = std::make_unique<Gatherer>(spec, files_)});
  }
  taken.front().gatherer->take_texts(spec);
  Loan loan;
  loan.pool_ = this;
  loan.kept_ = std::move(taken);
  return loan;
}

GathererPool::Loan GathererPool::copy(const Gatherer& frozen) {
  Loan loan;
  loan.kept_.push_back({.name = {}, .gatherer = std::make_unique<Gatherer>(frozen, files_)});
  return loan;
}

}  // namespace kiln::proto
