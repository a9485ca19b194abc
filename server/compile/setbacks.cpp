#include "server/compile/setbacks.hpp"

#include <algorithm>

#include "proto/text.hpp"

namespace kiln::server {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_remembered = 4096;
constexpr auto memory = 10min;

std::chrono::seconds pause_after(unsigned count) {
  return count < 2 ? 0s : std::min(60s, 1s * (1 << std::min(count - 2, 6U)));
}

}  // namespace

void Setbacks::require_no_pause(const Digest& key, proto::Clock::time_point now) const {
  const auto found = setbacks_.find(key);
  if (found == setbacks_.end() || now >= found->second.until) return;
  const auto& [code, message, count, until] = found->second;
  throw Error(code,
              proto::concat(message, " That happened ", count,
                            " times in a row, so it is not tried again for ",
                            std::chrono::ceil<std::chrono::seconds>(until - now).count(), " s."));
}

void Setbacks::note(const Digest& key, const Error& error, proto::Clock::time_point now) {
  if (error.code() != ErrorCode::worker_crashed && error.code() != ErrorCode::limit_exceeded)
    return;
  if (setbacks_.size() >= most_remembered && !setbacks_.contains(key))
    setbacks_.erase(std::ranges::min_element(setbacks_, {},
                                             [](const auto& each) { return each.second.until; }));
  Setback& setback = setbacks_[key];
  const unsigned count = now < setback.until + memory ? setback.count + 1 : 1;
  setback = {error.code(), error.what(), count, now + pause_after(count)};
}

}  // namespace kiln::server
