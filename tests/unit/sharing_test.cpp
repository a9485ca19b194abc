// How the daemon shares its workers, and holds back a source that kills them.

#include <gtest/gtest.h>

#include <latch>

#include "server/daemon/build/backoff.hpp"
#include "server/daemon/queue/work_queue.hpp"
#include "server/daemon/workers/worker_pool.hpp"
#include "tests/support/errors.hpp"

namespace kiln::server {
namespace {

using namespace std::chrono_literals;

TEST(WorkQueue, UsersTakeTurnsAndThenTheirProcessesAndThePatientGoLast) {
  std::string order;
  const std::atomic<bool> low_priority = true;
  std::latch started(1);
  std::latch queued(1);
  {
    WorkQueue queue(1);
    queue.submit([&] {
      started.count_down();
      queued.wait();
    });
    started.wait();
    const auto add = [&](char name, ClientId client_id, WorkQueue::LowPriority priority = nullptr) {
      return queue.submit([&order, name] { order += name; }, client_id, priority);
    };
    add('w', {3, 9}, &low_priority);
    for (int i = 0; i < 4; ++i) add('a', {1, 1});
    for (int i = 0; i < 2; ++i) add('b', {1, 2});
    for (int i = 0; i < 3; ++i) add('X', {2, 3});
    EXPECT_TRUE(queue.withdraw(add('-', {2, 4})));

    EXPECT_TRUE(queue.is_full_for({1, 1}, 10));
    EXPECT_FALSE(queue.is_full_for({1, 1}, 11));
    EXPECT_FALSE(queue.is_full_for({3, 9}, 10));
    EXPECT_FALSE(queue.is_full_for({1, 5}, 1));
    queued.count_down();
  }
  EXPECT_EQ(order, "aXbXaXbaaw");
}

TEST(WorkerPool, LeavesItsLastFreeCoreToHitsWhileTheyCome) {
  for (const unsigned jobs : {1U, 2U}) {
    WorkerPool pool(jobs, {}, std::chrono::hours(1), [] {});
    EXPECT_TRUE(pool.has_idle_core());
    pool.note_hit();
    EXPECT_EQ(pool.has_idle_core(), jobs > 1);
    EXPECT_TRUE(pool.has_idle_core());
  }
}

TEST(Backoff, ThePauseDoublesUpToAMinuteAndIsForgotten) {
  Backoff backoff;
  const Digest key{1};
  auto now = Clock::now();
  const Error crash(ErrorCode::worker_crashed, "It died.");
  for (const int seconds : {0, 1, 2, 4, 8, 16, 32, 60, 60}) {
    backoff.note(key, crash, now);
    now += std::chrono::seconds(seconds);
    if (seconds > 0) {
      EXPECT_ERROR(backoff.require_no_pause(key, now - 1ms), worker_crashed, "It died.", "for 1 s");
    }
    EXPECT_NO_THROW(backoff.require_no_pause(key, now));
    EXPECT_NO_THROW(backoff.require_no_pause(Digest{2}, now - 1ms));
  }
  now += 10min;
  backoff.note(key, crash, now);
  backoff.note(key, Error(ErrorCode::internal, "The machine's fault."), now);
  EXPECT_NO_THROW(backoff.require_no_pause(key, now));
}

}  // namespace
}  // namespace kiln::server
