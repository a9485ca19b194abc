#include "server/daemon/build/backoff.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln::server {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_remembered = 4096;
constexpr auto memory = 10min;

std::chrono::seconds pause_after(unsigned count) {
  return count < 2 ? 0s : std::min(60s, 1s * (1 << std::min(count - 2, 6U)));
}

}  // namespace

void Backoff::require_no_pause(const Digest& key, Clock::time_point now) const {
  const auto found = failures_.find(key);
  if (found == failures_.end() || now >= found->second.until) return;
  const auto& [code, message, count, until] = found->second;
  throw Error(code, concat(message, " That happened ", count,
                           " times in a row, so it is not tried again for ",
                           std::chrono::ceil<std::chrono::seconds>(until - now).count(), " s."));
}

void Backoff::note(const Digest& key, const Error& error, Clock::time_point now) {
  if (error.code() != ErrorCode::worker_crashed && error.code() != ErrorCode::limit_exceeded)
    return;
  if (failures_.size() >= max_remembered && !failures_.contains(key))
    failures_.erase(std::ranges::min_element(failures_, {},
                                             [](const auto& each) { return each.second.until; }));
  Failure& failure = failures_[key];
  const unsigned count = now < failure.until + memory ? failure.count + 1 : 1;
  failure = {error.code(), error.what(), count, now + pause_after(count)};
}

}  // namespace kiln::server
